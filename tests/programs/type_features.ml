(* Holds records in many ways, each of its own type. All have one shape, so only a right reading of
   the .cmt file can tell them apart. Prints "truth NAME BYTES", then "ready", and waits for input.
   A type whose name starts with "maybe" has no sure answer, so it may be absent but not wrong. *)

let next = ref 0

let many name make =
  incr next;
  let count = 1000 + (100 * !next) in
  Printf.printf "truth %s %d\n" name (count * 24);
  List.init count make

(* These items take or do not take a field of the unit's block, and so shift those after them. *)
exception Unused of string
type extensible = ..
type extensible += Extra of int
external identity : 'a -> 'a = "%identity"
module Alias = List
module type Holder = sig type t val held : t list end
class counter = object val mutable n = 0 method next = n <- n + 1; n end
let counter = new counter
let () = ignore counter#next

type first = { first : int; first' : int }
type second = { second : int; second' : int }
let ((first, _) as pair), second =
  ((many "first" (fun i -> { first = i; first' = i }), 0),
   many "second" (fun i -> { second = i; second' = i }))

type opened = { opened : int; opened' : int }
open struct let opened = many "opened" (fun i -> { opened = i; opened' = i }) end

module Outer = struct
  module Inner : Holder = struct
    let unexported = ref 0
    type t = { inner : int; inner' : int }
    let held = many "Outer.Inner.t" (fun i -> { inner = i + !unexported; inner' = i })
  end
end

include (struct
  type constrained = { constrained : int; constrained' : int }
  let constrained = many "constrained" (fun i -> { constrained = i; constrained' = i })
end : sig type constrained val constrained : constrained list end)

module rec Left : sig type t val held : t list end = struct
  type t = { left : int; right : Right.t option }
  let held = many "Left.t" (fun i -> { left = i; right = None })
end
and Right : sig type t end = struct type t = Left.t list end

module Make (Name : sig val name : string end) () : sig
  type t
  val before : int ref
  val held : t list
end = struct
  type t = { made : int; made' : int }
  let held = many Name.name (fun i -> { made = i; made' = i })
  let before = ref 0
end
module One = Make (struct let name = "One.t" end) ()
module Two = Make (struct let name = "Two.t" end) ()

type in_set = { in_set : int; in_set' : int }
module Ordered = struct type t = in_set let compare = compare end
module Members = Set.Make (Ordered)
let set : Set.Make(Ordered).t = Members.of_list (many "in_set" (fun i -> { in_set = i; in_set' = i }))

type key = { key : int; key' : int }
module Table = Hashtbl.Make (struct type t = key let equal = ( = ) let hash = Hashtbl.hash end)
let table = Table.create 16
let () = List.iter (fun key -> Table.add table key 0.5) (many "key" (fun i -> { key = i; key' = i }))

type stacked = { stacked : int; stacked' : int }
let stack = Stack.of_seq (List.to_seq (many "stacked" (fun i -> { stacked = i; stacked' = i })))

type indexed = { indexed : int; indexed' : int }
type _ expression = Number : int -> int expression | Values : 'a list -> 'a expression
let expression = Values (many "indexed" (fun i -> { indexed = i; indexed' = i }))

type nested = { nested : int; nested' : int }
type 'a perfect = Leaves of 'a | Twice of ('a * int) perfect
let perfect = Twice (Twice (Leaves ((many "nested" (fun i -> { nested = i; nested' = i }), !next), !next)))

type tagged = { tagged : int; tagged' : int }
type json = [ `List of json list | `Items of tagged list | `Null ]
let json : json = `List [ `Null; `Items (many "tagged" (fun i -> { tagged = i; tagged' = i })) ]

type delayed = { delayed : int; delayed' : int }
let delayed = lazy (many "delayed" (fun i -> { delayed = i; delayed' = i }))
let () = ignore (Lazy.force delayed)

(* The first path to these has a type variable where the second knows the type. *)
type late = { late : int; late' : int }
type packed = Packed : 'a list -> packed
let packed, late =
  let late = many "late" (fun i -> { late = i; late' = i }) in
  (Packed late, late)

(* Of these captured variables, the first two have one shape and the third another. *)
type maybe_a = { maybe_a : int; maybe_a' : int }
type maybe_b = { maybe_b : int; maybe_b' : int }
type captured = { captured : int; captured' : int }
let closure =
  let maybe_b = many "maybe_b" (fun i -> { maybe_b = i; maybe_b' = i }) in
  let maybe_a = many "maybe_a" (fun i -> { maybe_a = i; maybe_a' = i }) in
  let captured = Array.of_list (many "captured" (fun i -> { captured = i; captured' = i })) in
  let alias = maybe_b in
  fun i -> (List.nth alias i, List.nth maybe_a i, captured.(i))

type mutual = { mutual : int; mutual' : int }
let even =
  let mutual = many "mutual" (fun i -> { mutual = i; mutual' = i }) in
  let rec even n = if n = 0 then List.length mutual else 1 + odd (n - 1)
  and odd n = 1 + even (n - 1) in
  even

type maybe_optional = { optional : int; optional' : int }
let[@inline never] make_optional items =
  ignore (Sys.opaque_identity 0);
  fun ?(start = 0) () -> start + (List.hd items).optional
let optional = make_optional (many "maybe_optional" (fun i -> { optional = i; optional' = i }))

type maybe_local = { maybe_local : int; maybe_local' : int }
type maybe_operand = { maybe_operand : int; maybe_operand' : int }
let[@inline never] wait () =
  Gc.full_major ();
  print_endline "ready";
  try String.length (input_line stdin) with End_of_file -> 0
let[@inline never] use count operand = count + List.length operand

(* The frame holds a variable and an operand that is no variable, of one shape. *)
let[@inline never] hold () =
  let local = many "maybe_local" (fun i -> { maybe_local = i; maybe_local' = i }) in
  let count = use (wait ()) (many "maybe_operand" (fun i -> { maybe_operand = i; maybe_operand' = i })) in
  count + List.length local

let () =
  ignore (hold ());
  ignore (Sys.opaque_identity (first, second, pair, opened, Outer.Inner.held, constrained));
  ignore (Sys.opaque_identity (Left.held, One.held, Two.held, set, table, stack, expression));
  ignore (Sys.opaque_identity (perfect, json, delayed, packed, late, closure, even, optional))
