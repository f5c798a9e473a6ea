(* A cohttp server on a free port of the loopback interface. Prints "truth port NUMBER" and "ready",
   and then a line for each request, which gets stuck in the way that its path says. *)

open Lwt.Infix
open Cohttp_lwt_unix

let pool = Lwt_mutex.create ()
let cache, _filler = Lwt.wait ()
let respond body = Server.respond_string ~status:`OK ~body ()
let read_upstream () = Lwt_io.read_line (fst (Lwt_io.pipe ())) >>= fun line -> Lwt.return (line ^ "!")

let handler _ request _ =
  print_endline "request";
  match Uri.path (Request.uri request) with
  | "/pool" -> Lwt_mutex.lock pool >>= fun () -> respond "late"
  | "/cache" -> cache >>= fun body -> respond (body ^ "?")
  | _ -> Lwt_unix.with_timeout 100. read_upstream >>= fun body -> respond (body ^ ".")

let () =
  ignore (Lwt_mutex.lock pool);
  let socket = Lwt_unix.socket PF_INET SOCK_STREAM 0 in
  Lwt_main.run
    ( Lwt_unix.bind socket (ADDR_INET (Unix.inet_addr_loopback, 0)) >>= fun () ->
      Lwt_unix.listen socket 512;
      (match Lwt_unix.getsockname socket with
      | ADDR_INET (_, port) -> Printf.printf "truth port %d\nready\n%!" port
      | ADDR_UNIX _ -> ());
      Server.create ~mode:(`TCP (`Socket socket)) (Server.make ~callback:handler ()) )
