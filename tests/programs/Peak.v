(* The sentence that defines `held` builds a tree of 2^DEPTH nodes of 24 bytes on the VM's stack, and holds it
   while it makes 2^TURNS nodes of garbage. A test fills in both numbers. *)
Inductive tree := Leaf | Node (left right : tree).
Fixpoint build (n : nat) : tree := match n with O => Leaf | S m => Node (build m) (build m) end.
Definition is_leaf t := match t with Leaf => true | _ => false end.
Fixpoint count (n : nat) : bool := match n with O => negb (is_leaf (build 1)) | S m => if count m then count m else false end.
(* The tree is an argument, because the VM's compiler would move the value of a let to its only use. *)
Definition hold t := if count TURNS then is_leaf t else true.
Optimize Heap. Print Debug GC.
Definition held := Eval vm_compute in hold (build DEPTH).
Definition later := 0.
