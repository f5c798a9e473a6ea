(* Overflows its stack again and again, and works in between. *)

let seconds = float_of_string Sys.argv.(1)

let[@inline always] burn n =
  let x = ref n in
  for _ = 1 to n do x := (!x * 1103515245) + 12345 done;
  !x

let[@inline never] rec plunge n = 1 + plunge (n + 1)
let[@inline never] recovered () = burn 3_000_000
let[@inline never] attempt () = try plunge 0 with Stack_overflow -> 1 + recovered ()
let[@inline never] root () = while Sys.time () < seconds do ignore (attempt ()) done
let () = root ()
