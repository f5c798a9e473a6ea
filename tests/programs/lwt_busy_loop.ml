(* usage: lwt_busy_loop libev|select ROUNDS
   An event loop that never idles, as [search] is always ready. [render] holds it up for 40 ms in each
   round, and so does [waiting], which calls select itself. Then the loop ends, and [after] computes
   outside it. Prints "truth NAME MILLISECONDS" for each call. *)

open Lwt.Infix

let now = Unix.gettimeofday

let[@inline always] spin seconds =
  let stop = now () +. seconds and x = ref 1 in
  while now () < stop do for _ = 1 to 20_000 do x := (!x * 1103515245) + 12345 done done;
  ignore (Sys.opaque_identity !x)

let silent, _ = Unix.pipe ()
let[@inline never] search () = spin 0.0003
let[@inline never] render () = spin 0.04
let[@inline never] after () = spin 0.2
let[@inline never] waiting () = for _ = 1 to 10 do ignore (Unix.select [ silent ] [] [] 0.004) done
let rec searches () = Lwt.pause () >>= fun () -> search (); searches ()

let call (name, handler) =
  Lwt_unix.sleep 0.05 >|= fun () ->
  let start = now () in
  handler ();
  Printf.printf "truth %s %f\n" name (1000. *. (now () -. start))

let () =
  if Sys.argv.(1) = "select" then Lwt_engine.set (new Lwt_engine.select);
  Lwt.async searches;
  let rounds = List.init (int_of_string Sys.argv.(2)) (fun _ -> [ ("render", render); ("waiting", waiting) ]) in
  Lwt_main.run (Lwt_list.iter_s call (List.concat rounds) >>= fun () -> Lwt_unix.sleep 0.01);
  after ()
