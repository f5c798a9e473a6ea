(* Rebuilds a map in two threads until stdin ends, sleeping now and then. Each round must give the same
   sum. Prints "ready", and at the end the number of rounds. *)

module Ints = Map.Make (Int)

let table = Hashtbl.create 16
let going = ref true

let round () =
  let map = ref Ints.empty in
  for i = 1 to 20_000 do
    map := Ints.add (i * 7919 mod 20_011) (string_of_int i) !map
  done;
  Hashtbl.replace table (Thread.id (Thread.self ())) !map;
  Ints.fold (fun key text sum -> (sum * 31) + key + Hashtbl.hash text) !map 0

let () =
  let expected = round () and rounds = ref 0 in
  let work () =
    while !going do
      if round () <> expected then exit 3;
      incr rounds;
      if !rounds mod 8 = 0 then Unix.sleepf 0.001
    done
  in
  let workers = List.init 2 (fun _ -> Thread.create work ()) in
  print_endline "ready";
  (try ignore (input_line stdin) with End_of_file -> ());
  going := false;
  List.iter Thread.join workers;
  print_int !rounds
