(* An Lwt server and its client, on a socket pair. One handler blocks the event loop, and the other
   waits as it should. Prints "truth blocked SECONDS" for the wall time of the first, and "truth life
   SECONDS" for that of the loop. *)

open Lwt.Infix

let blocked = ref 0.

let[@inline never] blocking_handler () =
  let start = Unix.gettimeofday () in
  Unix.sleepf 0.02;
  blocked := !blocked +. Unix.gettimeofday () -. start;
  Lwt.return "blocked"

let[@inline never] patient_handler () = Lwt_unix.sleep 0.03 >|= fun () -> "waited"

let rec serve input output =
  Lwt_io.read_line input >>= fun request ->
  (if request = "block" then blocking_handler () else patient_handler ()) >>= Lwt_io.write_line output
  >>= fun () -> serve input output

let () =
  let channels fd = Lwt_io.(of_fd ~mode:input fd, of_fd ~mode:output fd) in
  let near, far = Lwt_unix.socketpair PF_UNIX SOCK_STREAM 0 in
  let (answers, requests), (input, output) = (channels near, channels far) in
  let ask request = Lwt_io.write_line requests request >>= fun () -> Lwt_io.read_line answers >|= ignore in
  Lwt.async (fun () -> serve input output);
  let start = Unix.gettimeofday () in
  Lwt_main.run (Lwt_list.iter_s ask (List.concat (List.init 20 (fun _ -> [ "block"; "wait" ]))));
  Printf.printf "truth blocked %f\ntruth life %f\n" !blocked (Unix.gettimeofday () -. start)
