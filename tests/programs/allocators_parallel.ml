(* Four workers allocate 1:2:3:4. [spawn] and [join] are put before this text. *)

let[@inline always] allocate share =
  for i = 1 to share * 80_000_000 do ignore (Sys.opaque_identity (i, i)) done

let[@inline never] one () = allocate 1
let[@inline never] two () = allocate 2
let[@inline never] three () = allocate 3
let[@inline never] four () = allocate 4
let () = List.iter join (List.map spawn [ one; two; three; four ])
