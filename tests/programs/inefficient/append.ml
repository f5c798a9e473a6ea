(* A code generator that appends each instruction to the end of a list. *)
type expression = Number of int | Add of expression * expression
type instruction = Push of int | Plus

let rec build depth = if depth = 0 then Number 1 else Add (build (depth - 1), build (depth - 1))
let code = ref []

let emit instruction =
  code := !code @ [ instruction ] (* hot *)

let rec compile = function
  | Number n -> emit (Push n)
  | Add (left, right) ->
      compile left;
      compile right;
      emit Plus

let () =
  compile (build 12);
  Printf.printf "%d instructions\n" (List.length !code)
