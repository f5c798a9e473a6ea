(* Takes random paths of 48 frames through four functions, for argv.(1) seconds of CPU time. Nearly every
   sample has a stack of its own. *)

let[@inline never] spin () = for _ = 1 to 2_000 do ignore (Sys.opaque_identity 0) done; 0

let[@inline never] rec a depth = 1 + (pick depth) (depth - 1)
and[@inline never] b depth = 2 + (pick depth) (depth - 1)
and[@inline never] c depth = 3 + (pick depth) (depth - 1)
and[@inline never] d depth = 4 + (pick depth) (depth - 1)
and pick depth = if depth = 0 then fun _ -> spin () else match Random.int 4 with 0 -> a | 1 -> b | 2 -> c | _ -> d

let () =
  let seconds = float_of_string Sys.argv.(1) in
  while Sys.time () < seconds do
    for _ = 1 to 100 do ignore (a 38) done
  done
