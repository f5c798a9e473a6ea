(* Usage: acyclic SECONDS DEPTH.
   Spins under exactly DEPTH frames of [wander], which calls itself from one of
   four places at random, so that the stack has no repeating cycle. *)

let seconds = float_of_string Sys.argv.(1)
let depth = int_of_string Sys.argv.(2)

let[@inline never] bottom () =
  let x = ref 0 in
  while Sys.time () < seconds do
    for _ = 1 to 1_000_000 do x := (!x * 1103515245) + 12345 done
  done;
  !x

let[@inline never] rec wander n =
  if n <= 1 then 1 + bottom ()
  else
    match Random.int 4 with
    | 0 -> 1 + wander (n - 1)
    | 1 -> 2 * wander (n - 1)
    | 2 -> 3 lxor wander (n - 1)
    | _ -> 4 - wander (n - 1)

let[@inline never] root () = 1 + wander depth
let () = ignore (root ())
