(* Promotes nearly all that it allocates. *)
let ring = Array.make 200_000 [||]
let () = for i = 1 to 2_000_000 do ring.(i mod 200_000) <- [| i; i |] done
