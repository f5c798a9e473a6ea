(* Usage: phases SECONDS DEPTH.
   Takes turns of about 10 ms, DEPTH frames down and then at the top of the stack.
   Each shallow turn lasts as long as the deep one before it. *)

let seconds = float_of_string Sys.argv.(1)
let depth = int_of_string Sys.argv.(2)

let[@inline always] work turn =
  let start = Sys.time () and x = ref 0 in
  while Sys.time () < start +. turn do
    for _ = 1 to 20_000 do x := (!x * 1103515245) + 12345 done
  done;
  !x

let[@inline never] shallow turn = work turn
let[@inline never] bottom turn = work turn
let[@inline never] rec descend n turn = if n <= 1 then 1 + bottom turn else 1 + descend (n - 1) turn

let () =
  while Sys.time () < seconds do
    let start = Sys.time () in
    ignore (descend depth (0.007 +. Random.float 0.006));
    ignore (shallow (Sys.time () -. start))
  done
