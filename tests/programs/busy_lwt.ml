(* An Lwt server on loopback, with 20 clients of its own. Each request replaces one of its sessions, so its
   live data has a constant size. It prints that size as busy.ml does. *)
open Lwt.Syntax

let sessions = Hashtbl.create 16
let count = 50_000
let session id = List.init 5 (fun i -> string_of_int (1_000_000_000 + id + i))

let rec serve (input, output) =
  let* line = Lwt_io.read_line input in
  let id = int_of_string line in
  Hashtbl.replace sessions id (session id);
  let* () = Lwt_io.write_line output line in
  serve (input, output)

let rec ask (input, output) =
  let line = string_of_int (Random.int count) in
  let* () = Lwt_io.write_line output line in
  let* answer = Lwt_io.read_line input in
  assert (answer = line);
  let* () = Lwt_unix.sleep 0.001 in
  ask (input, output)

let announce () =
  let* () = Lwt_unix.sleep 0.2 in
  Gc.full_major ();
  Gc.full_major ();
  Lwt.return (Printf.printf "truth live %d\nready\n%!" (8 * (Gc.stat ()).live_words))

let () =
  for id = 0 to count - 1 do Hashtbl.add sessions id (session id) done;
  let fd = Lwt_unix.socket PF_INET SOCK_STREAM 0 in
  Lwt_main.run
    (let* _ = Lwt_io.establish_server_with_client_address ~fd (ADDR_INET (Unix.inet_addr_loopback, 0)) (fun _ -> serve) in
     let client _ = Lwt_io.with_connection (Lwt_unix.getsockname fd) ask in
     Lwt.join (announce () :: List.init 20 client))
