(* Something to look at: deep recursion, a map, and plenty of garbage. *)

module Counts = Map.Make (Int)

let rec collatz n steps = if n = 1 then steps else collatz (if n mod 2 = 0 then n / 2 else (3 * n) + 1) (steps + 1)
let rec lengths from limit = if from > limit then [] else collatz from 0 :: lengths (from + 1) limit
let count counts length = Counts.update length (fun n -> Some (1 + Option.value n ~default:0)) counts

let () =
  let histogram = ref Counts.empty in
  while Sys.time () < 2. do
    histogram := List.fold_left count Counts.empty (List.sort compare (lengths 1 50_000))
  done;
  Printf.printf "%d different lengths\n" (Counts.cardinal !histogram)
