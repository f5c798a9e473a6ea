(* Usage: system_calls MEGABYTES. One thread computes, while the others make system calls that a stop would
   make fail or return early. Each call is checked, and a failure ends the program with status 1. At the end of
   its input, the program prints how many rounds the computing thread has checked. *)
external call_for_ever : int -> unit = "call_for_ever"
external call_once : int -> unit = "call_once"

module M = Map.Make (Int)

let ballast = Array.init (int_of_string Sys.argv.(1)) (fun _ -> Bytes.make 1_000_000 'x')
let rounds = ref 0

let compute () =
  while true do
    let map = List.fold_left (fun m k -> M.add k (string_of_int k) m) M.empty (List.init 5_000 Fun.id) in
    if M.fold (fun _ text sum -> sum + int_of_string text) map 0 <> 5_000 * 4_999 / 2 then exit 1;
    incr rounds;
    Thread.yield ()
  done

let () =
  for kind = 0 to 3 do
    (* The first thread stays blocked in C. The second comes back to OCaml after each short call. *)
    ignore (Thread.create call_for_ever kind);
    ignore (Thread.create (fun () -> while true do call_once kind done) ())
  done;
  ignore (Thread.create compute ());
  print_endline "ready";
  (try ignore (read_line ()) with End_of_file -> ());
  Printf.printf "%d\n" (!rounds + (0 * Array.length ballast))
