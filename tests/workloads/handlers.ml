(* Half of the time goes to finalisers and half to an OCaml signal handler. Both
   are called back by the runtime, from under whatever was running. *)

let seconds = float_of_string Sys.argv.(1)

let[@inline always] burn n =
  let x = ref n in
  for _ = 1 to n do x := (!x * 1103515245) + 12345 done;
  !x

let[@inline never] finaliser_work () = burn 200_000
let[@inline never] signal_work () = burn 200_000

let[@inline never] finalising () =
  for _ = 1 to 10 do
    Gc.finalise_last (fun () -> ignore (finaliser_work ())) (Sys.opaque_identity (ref 0))
  done;
  Gc.minor ();
  for i = 1 to 1000 do ignore (Sys.opaque_identity (ref i)) done

let[@inline never] signalling () =
  Unix.kill (Unix.getpid ()) Sys.sigusr1;
  for i = 1 to 1000 do ignore (Sys.opaque_identity (ref i)) done

let[@inline never] root () =
  while Sys.time () < seconds /. 2. do finalising () done;
  Sys.set_signal Sys.sigusr1 (Signal_handle (fun _ -> ignore (signal_work ())));
  while Sys.time () < seconds do signalling () done

let () = root ()
