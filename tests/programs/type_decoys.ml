(* Each function here holds a value that its source does not show, beside a variable of the type
   `decoy`, which has the same shape. No decoy is on the heap. Prints "ready", and waits for input. *)
type decoy = { name : string; email : string }
type real = { path : string; contents : string }
type cell = { mutable current : real }
type slot = real ref

let decoy = { name = "a"; email = "b" }
let[@inline never] real () = { path = String.make 1000 'p'; contents = String.make 1000 'c' }
let[@inline never] use x = ignore (Sys.opaque_identity x)

(* The compiler merges `greet` into the function around it. *)
let[@inline never] merged (next : unit -> unit) =
  let greet (d : decoy) = use d; next (); use 1 in
  let r = real () in
  greet decoy;
  use r

let[@inline never] guarded (next : unit -> unit) =
  match (Sys.opaque_identity decoy, real ()) with
  | d, _ when use d; next (); Sys.opaque_identity false -> ()
  | _, r -> use r

(* Neither block is allocated, so the frame holds their contents. *)
let[@inline never] in_cell (d : decoy) (next : unit -> unit) =
  use d;
  let cell = { current = real () } in
  next ();
  use cell.current

let[@inline never] in_slot (d : decoy) (next : unit -> unit) =
  use d;
  let slot : slot = ref (real ()) in
  next ();
  use !slot

(* A tag with an argument is a pair that starts with an integer. *)
type decoy_entry = { id : int; text : string }

let[@inline never] in_open_row (entry : decoy_entry) tag (next : unit -> unit) =
  use entry;
  next ();
  match tag with `Quit -> use 1 | _ -> use tag

(* The partial application starts where the function of the `let*` does. *)
let ( let* ) x f = f x

let[@inline never] partial (count : int) (d : decoy) =
  let[@inline never] later (r : real) () = use r; use count in
  let* () = () in
  later (use d; real ())

let closure = partial 1 decoy

(* No definition can be found for this value. *)
module rec Loop : sig val looping : unit -> unit end = Loop
include Loop

let () =
  merged @@ fun () ->
  guarded @@ fun () ->
  in_cell decoy @@ fun () ->
  in_slot decoy @@ fun () ->
  in_open_row { id = 1; text = "" } (`Data (String.make 1000 'd')) @@ fun () ->
  Gc.full_major ();
  print_endline "ready";
  ignore (read_line ())
