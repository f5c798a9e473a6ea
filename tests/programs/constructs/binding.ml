(* Binding operators need OCaml 4.08. *)
open Probe

let[@inline never] ( let* ) x continue = here "Binding.(let*)" + continue x
let[@inline never] ( and* ) a b = (a, b + here "Binding.(and*)")

let[@inline never] chain n =
  let* a = n and* b = n in n + a + b + here "Binding.chain.(fun:$)"

let[@inline never] ( .%() ) a i = a + i + here "Binding.(.%())"
let () = ignore (chain (Sys.opaque_identity 1) + (Sys.opaque_identity 1).%(2))
