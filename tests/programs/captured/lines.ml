let[@inline never] spin n = for _ = 1 to n do ignore (Sys.opaque_identity 0) done
let[@inline never] work () =
  spin 200_000_000;
  spin 600_000_000;
  0
let () = ignore (work ())
