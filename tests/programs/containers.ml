(* Holds the standard containers, and chains of pairs that are no lists, for a snapshot with no types.
   Prints "ready", and waits for input. *)
module Ints = Set.Make (Int)
module Names = Map.Make (Int)

type chain = Link of int * chain | End of string

let numbers count = List.to_seq (List.init count Fun.id)
let pairs count = Seq.map (fun i -> (i, i)) (numbers count)
let list = List.init 1000 Fun.id
let table = Hashtbl.of_seq (pairs 2000)
let map = Names.of_seq (pairs 3000)
let set = Ints.of_seq (numbers 4000)
let queue = Queue.of_seq (numbers 5000)
let chain = Seq.fold_left (fun rest i -> Link (i, rest)) (End (String.make 3 'e')) (numbers 6000)
let tuples = Array.init 7000 (fun i -> (string_of_int i, List.init 4 Fun.id))
let promises : unit Lwt.t array = Array.init 8000 (fun _ -> fst (Lwt.wait ()))

let () =
  print_endline "ready";
  ignore (read_line ())
