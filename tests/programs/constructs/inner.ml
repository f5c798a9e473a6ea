(* Packed into Middle, which is packed into Outer. *)
let[@inline never] go n = n + Probe.here "Outer.Middle.Inner.go"
let[@inline always] inlined n = n + Probe.here "Outer.Middle.Inner.inlined"
let[@inline never] anonymous n = 1 + Probe.apply (fun m -> n + m + Probe.here "Outer.Middle.Inner.anonymous.(fun:$)")
