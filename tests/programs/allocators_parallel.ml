(* Four workers allocate 1:2:3:4. [spawn] and [join] are put before this text. *)

let[@inline always] allocate share =
  for i = 1 to share * 80_000_000 do ignore (Sys.opaque_identity (i, i)) done

let[@inline never] one () = allocate 1
let[@inline never] two () = allocate 2
let[@inline never] three () = allocate 3
let[@inline never] four () = allocate 4

(* A thread's first milliseconds are not sampled, so each spends them outside its worker. *)
let[@inline never] warm_up () = allocate 1
let start worker = spawn (fun () -> warm_up (); worker ())
let () = List.iter join (List.map start [ one; two; three; four ])
