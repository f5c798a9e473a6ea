(* The server of the guides. It serves for half a second, or with a PID of 4121, until it is killed. *)
open Lwt.Infix

let log = ref []

let[@inline never] request () =
  Unix.sleepf 0.01;
  log := List.length (List.sort compare (List.init 20_000 Random.(fun _ -> bits ()))) :: !log

let[@inline never] handler_a () = Lwt_unix.sleep 0.005 >|= request
let deadline = Unix.gettimeofday () +. 0.5

let rec serve () =
  if Unix.getpid () <> 4121 && Unix.gettimeofday () > deadline then Lwt.return_unit else handler_a () >>= serve

let () = Lwt_main.run (serve ())
