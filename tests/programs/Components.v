(* A sentence that follows a comment with a component's name does only that component's work. *)
(* library loading *)
Require Import ZArith Lia Extraction Reals.
Require ssreflect Ltac2.Ltac2.
Close Scope Z_scope. Close Scope R_scope.

Fixpoint tree (n : nat) : bool := match n with O => true | S m => andb (tree m) (tree m) end.
Inductive path : nat -> Prop := left n : path n -> path (S n) | right n : path n -> path (S n).
Class A (n : nat) := {}.
#[local] Instance one n `{A n} : A (S n) := {}.
#[local] Instance two n `{A n} : A (S n) := {}.
Ltac count n := lazymatch n with O => idtac | S ?m => count m; count m end.
Fixpoint premises (n : nat) : Prop := match n with O => True | S m => True -> premises m end.
Fixpoint pairs (n : nat) : Set := match n with O => unit | S m => pairs m * pairs m end.
Fixpoint big (n : nat) : pairs n := match n with O => tt | S m => (big m, big m) end.
Definition wide := Eval vm_compute in big 11.
Definition wider := Eval vm_compute in big 13.
Set Printing Depth 100000.

(* reduction *)
Eval lazy in tree 18.
(* VM and native code *)
Eval vm_compute in tree 23.
(* printing *)
Redirect "printed" Print wider.
(* extraction *)
Extraction "extracted" wider.

Goal True.
  (* type classes *)
  try (assert (A 13) by typeclasses eauto).
  (* automation *)
  try (assert (path 13) by (solve [auto 14 using left, right])).
  (* Ltac *)
  count 14.
  (* unification *)
  let t := eval cbv delta [wide] in wide in do 12 (let u := open_constr:((_, _)) in unify u t).
  (* pretyping *)
  do 1000 (let t := constr:(fun x : nat => match x with 0 => 1 | 1 => 2 | S (S y) => y end) in idtac).
  exact I.
Qed.

Goal premises 1500.
  cbv.
  (* tactics *)
  intros.
Abort.

Goal tree 18 = true.
  exact_no_check (eq_refl true).
  (* kernel *)
Qed.

Goal forall a b c d e f g : Z, (Z.max a b + Z.min c d + Z.abs e + Z.max f g + Z.abs (a - c) + Z.abs (d - f) + Z.abs (g - b) + Z.abs (e - a) + Z.abs (b - d) >= Z.min c d + f + a)%Z.
  (* arithmetic *)
  lia.
Abort.

Module Reflection.
  Import ssreflect.
  Goal forall a b : nat, a = b -> a + a = b + b.
    (* SSReflect *)
    move=> a b e; do 1000 (rewrite {1}e; rewrite -{1}e).
  Abort.
End Reflection.

Import Ltac2.
Ltac2 rec count2 (n : int) := if Int.equal n 0 then () else (count2 (Int.sub n 1); count2 (Int.sub n 1)).
(* Ltac2 *)
Ltac2 Eval count2 17.
