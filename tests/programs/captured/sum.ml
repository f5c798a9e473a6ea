(* A deep recursion in the standard library, below a shallower one of its own. *)
let l = List.init 5000 Fun.id
let[@inline never] rec even n = if n = 0 then 0 else 1 + odd (n - 1)
and[@inline never] odd n = if n = 0 then 1 + List.fold_right ( + ) l 0 else 1 + even (n - 1)
and[@inline never] root n = 1 + odd n
let () = while Sys.time () < 0.3 do ignore (root 400) done
