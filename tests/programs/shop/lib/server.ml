open Lwt.Syntax
module Prices = Map.Make (String)

type t = { sessions : (string, Session.t) Hashtbl.t; prices : float Prices.t; mutable requests : int }

let create () =
  let prices = List.init 20_000 (fun i -> (string_of_int i, float i)) in
  { sessions = Hashtbl.create 1024; prices = Prices.of_seq (List.to_seq prices); requests = 0 }

(* The leak: nothing ever trims a session's log. *)
let handle t =
  t.requests <- t.requests + 1;
  let user = Printf.sprintf "user%d" (t.requests mod 1000) in
  if not (Hashtbl.mem t.sessions user) then Hashtbl.add t.sessions user (Session.create user);
  let page = string_of_int (t.requests mod 20_000) in
  if Prices.mem page t.prices then Session.visit (Hashtbl.find t.sessions user) page;
  Lwt.pause ()

let rec repeat t count =
  if count = 0 then Lwt.return ()
  else
    let* () = handle t in
    repeat t (count - 1)

let rec serve t =
  let* () = Lwt_io.printl "ready" in
  let* line = Lwt_io.read_line Lwt_io.stdin in
  let* () = repeat t (int_of_string line) in
  serve t
