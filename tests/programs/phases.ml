(* usage: phases ROUNDS
   Four tight loops share the time, so more rounds make every function slower alike. *)
let[@inline never] parse n = let s = ref 0 in for i = 1 to n do s := !s * 3 + i done; !s
let[@inline never] check n = let s = ref 0 in for i = 1 to n do s := !s * 5 + i done; !s
let[@inline never] optimise n = let s = ref 0 in for i = 1 to n do s := !s * 7 + i done; !s
let[@inline never] emit n = let s = ref 0 in for i = 1 to n do s := !s * 9 + i done; !s

let () =
  for _ = 1 to int_of_string Sys.argv.(1) do
    ignore (Sys.opaque_identity (parse 4_000_000 + check 3_000_000 + optimise 2_000_000 + emit 1_000_000))
  done
