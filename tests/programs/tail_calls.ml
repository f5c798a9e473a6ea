(* `spin` is reached in three ways, for the same time each: through a tail call, through two, and directly. *)
let[@inline never] spin n =
  for i = 1 to n do
    ignore (Sys.opaque_identity i)
  done

let[@inline never] forwards n = spin (n + 1)
let[@inline never] forwards_twice n = forwards (n + 1)
let[@inline never] stays n = Sys.opaque_identity (spin n)

let () =
  for _ = 1 to 100 do
    forwards 3_000_000;
    forwards_twice 3_000_000;
    stays 3_000_000
  done
