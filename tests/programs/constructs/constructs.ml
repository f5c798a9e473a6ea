(* Every way in which the compiler makes a function. Each says what it must be called. *)
open Probe

let one = Sys.opaque_identity 1
let run f = ignore (apply f)

module Sub = struct
  let[@inline never] go n = n + here "Constructs.Sub.go"
  let[@inline never] ( +. ) a n = a + n + here "Constructs.Sub.(+.)"
  let[@inline never] ( mod ) a n = a + n + here "Constructs.Sub.mod"
  let[@inline never] leaf n = n + here "Constructs.Sub.leaf"
  let[@inline always] tail n = leaf (n + 1)
end

let () = run Sub.go; ignore Sub.(one +. one + one mod one + tail one)

let[@inline never] outer n =
  let[@inline never][@local never] inner' m = n + m + here "Constructs.outer.inner'" in
  1 + inner' n

let[@inline never] go n = let[@inline never] rec go m = if m = 0 then n + here "Constructs.go.go" else 1 + go (m - 1) in 1 + go n
let[@inline never] a__b n = n + here "Constructs.a__b"
let[@inline never] entry n = n + here "Constructs.entry@1/2"
let[@inline never] anon_fn_like n = n + here "Constructs.anon_fn_like"
let () = List.iter run [ outer; go; a__b; entry; anon_fn_like ]

(* Shadowing. *)
let[@inline never] twice n = n + here "Constructs.twice@1/3"
let () = run twice
let[@inline never] twice n = twice n + here "Constructs.twice@2/3"
let () = run twice
let[@inline always] twice n = twice n + here "Constructs.twice@3/3"
let () = run twice; ignore (twice one)

(* Functions that the compiler splits. *)
let[@inline never] optional ?(extra = 1) n = extra + n + here "Constructs.optional"
let defaulted ?(extra = 1) n = let s = ref n in while !s < 9 do incr s done; try extra + here "Constructs.defaulted" with Exit -> 0
let[@inline never] written n = n + here "Constructs.written"
let[@inline never] written_inner n = n + here "Constructs.written_inner"

let[@tail_mod_cons] rec map = function
  | [] -> []
  | x :: rest -> let y = x + here "Constructs.map" in y :: map rest

let () = ignore (optional one + defaulted one + written one + written_inner one, map [ one; one ])

(* Anonymous functions. *)
let[@inline never] mapper n = 1 + apply (fun m -> n + m + here "Constructs.mapper.(fun:$)")
let[@inline never] nested n =
  1 + apply (fun m -> m + here "Constructs.nested.(fun:$)" +
    apply (fun k -> n + m + k + here "Constructs.nested.(fun:$)"))
let[@inline never] pair n = apply (fun m -> n + m + here "Constructs.pair.(fun:$)@1/2") + apply (fun m -> n - m + here "Constructs.pair.(fun:$)@2/2")
let counter = let count = ref 0 in fun n -> incr count; n + here "Constructs.counter.(fun:$)"
let () = List.iter run [ mapper; nested; pair; counter ]

let[@inline never] rec walk depth =
  let rest = lazy (1 + if depth = 0 then here "Constructs.walk.(fun:$)" else walk (depth - 1)) in
  1 + Lazy.force (Sys.opaque_identity rest)

let delayed = lazy (one + here "Constructs.delayed.(fun:$)")
let () = ignore (walk one + Lazy.force (Sys.opaque_identity delayed))

(* A local function that becomes a jump, and an inlined one. *)
let[@inline never] jumper n = let local m = m + here "Constructs.jumper.local" in 2 * local n
let[@inline always] inlined n = n + here "Constructs.inlined"
let[@inline never] host n = 2 * inlined n
let () = List.iter run [ jumper; host; inlined ]

class shape n = object (self)
  method area = n + here "Constructs.shape#area"
  method later =
    1 + Lazy.force (Sys.opaque_identity (lazy (self#area + here "Constructs.shape#later.(fun:$)")))
end

let[@inline never] immediate n = object method size = n + here "Constructs.immediate.object#size" end
let () = ignore ((new shape one)#later + (immediate one)#size)

module Make (X : sig val n : int end) = struct
  let[@inline never] get m = X.n + m + here "Constructs.Make.get"
end [@@inline never]

module A = Make (struct let n = one end)
module B = Make (struct let n = 2 * one end)
let () = run A.get; run B.get

let () = ignore Outer.Middle.Inner.(go one + inlined one + anonymous one)
let top = one + here "Constructs.entry"
module Late = struct let value = top + here "Constructs.entry" end
