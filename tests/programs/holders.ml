(* Keeps arrays of different sizes where a snapshot might miss them. Prints "ready", and then waits. *)

let block kilobytes = Array.make (125 * kilobytes) 0

let[@inline never] keep_during kilobytes wait =
  let local = block kilobytes in
  wait ();
  ignore (Sys.opaque_identity local)

module Weak_table = Ephemeron.K1.Make (struct
  type t = int ref

  let equal = ( == )
  let hash = Hashtbl.hash
end)

let key = ref 0
let cache = Weak_table.create 1
let () = Weak_table.add cache key (block 300)
let () = Callback.register "kept by C" (block 400)
let outside = Bigarray.(Array1.create float64 c_layout 1_000_000)
let () = Bigarray.Array1.fill outside 1.
let slice = Bigarray.Array1.sub outside 0 500_000
let first = block 500 and second = block 600
let secret = String.concat "-" [ "swordfish"; String.make 100_000 'x' ]

(* A signal's handler is called from C, so the frames under it are beyond a callback. *)
let wait () =
  let handler _ = print_endline "ready"; ignore (input_line stdin) in
  Sys.set_signal Sys.sigusr1 (Signal_handle handler);
  Unix.kill (Unix.getpid ()) Sys.sigusr1;
  Unix.sleep 1000

let () =
  ignore (Thread.create (fun () -> ignore (Thread.sigmask SIG_BLOCK [ Sys.sigusr1 ]); keep_during 100 (fun () -> Unix.sleep 1000)) ());
  Thread.delay 0.2;
  keep_during 200 wait;
  (* Flambda would drop what is never used. *)
  ignore (Sys.opaque_identity (key, cache))
