(* Usage: main_exits SECONDS. The main thread exits at once, and a C thread works on. *)

external leave_to_thread : float -> unit = "leave_to_thread"

let () = leave_to_thread (float_of_string Sys.argv.(1))
