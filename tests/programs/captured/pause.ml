(* Compacts a large heap once, and prints the CPU time and the wall time of that. *)
let kept = List.init 1_500_000 (fun i -> (i, i))
let[@inline never] tidy () = Gc.compact (); 0

let () =
  let start = Unix.gettimeofday () in
  let cpu = Sys.time () in
  ignore (tidy ());
  Printf.printf "%f %f" (Sys.time () -. cpu) (Unix.gettimeofday () -. start)
