(* Execs a worker that its arguments do not name, as Rocq 9's coqc does. *)
let () = Unix.execv "./split" [| "./split"; Sys.argv.(1) |]
