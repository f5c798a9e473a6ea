(* A few instructions of everything that changes the stack, for single-stepping. *)

external call_back : (int -> int) -> int -> int = "tour_call_back"
external call_back2 : (int -> int -> int) -> int -> int = "tour_call_back2"
external call_back3 : (int -> int -> int -> int) -> int -> int = "tour_call_back3"
external swallow : (unit -> unit) -> bool = "tour_swallow"
external fail_in_c : unit -> unit = "tour_fail"
external signal_self : unit -> unit = "tour_signal_self"
external odd_frames : (int -> int) -> int -> int = "tour_odd_frames"
external twice : int -> int = "tour_twice" [@@noalloc]

external sum9 : int -> int -> int -> int -> int -> int -> int -> int -> int -> int
  = "bytecode_only" "tour_sum9"

external sum9_noalloc : int -> int -> int -> int -> int -> int -> int -> int -> int -> int
  = "bytecode_only" "tour_sum9" [@@noalloc]

exception Found of int

let opaque = Sys.opaque_identity
let use x = ignore (opaque x)
let[@inline never] thrower n = if n > 0 then raise (Found n) else if n = 0 then raise_notrace Exit else n
let[@inline never] relay n = try 1 + thrower n with Not_found -> 0

let[@inline never] exceptions () =
  List.iter (fun n -> use (try relay n with Found _ | Exit -> 0)) [ -1; 0; 1 ];
  use (try (try if opaque true then raise_notrace Exit else 1 with Not_found -> 2) with Exit -> 3);
  (try fail_in_c () with Failure _ -> ());
  use (try opaque 1 / opaque 0 with Division_by_zero -> 0)

let[@inline never] out_of_bounds array i = array.(i)
let[@inline never] out_of_bounds_in_try array i = try array.(i) + 1 with Invalid_argument _ -> 0

let[@inline never] bounds () =
  use (try out_of_bounds (opaque [| 1 |]) 5 with Invalid_argument _ -> 0);
  use (out_of_bounds_in_try (opaque [| 1 |]) 5)

(* The collector is entered from a stub after the function, with a handler open. *)
let[@inline never] allocate_in_try n =
  try
    for i = 1 to n do
      use (i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i)
    done
  with Exit -> ()

let[@inline never] collect () =
  Gc.finalise_last (fun () -> use (relay (-1))) (opaque (ref 0));
  allocate_in_try 200

let[@inline never] signals () =
  let seen = ref false in
  Sys.set_signal Sys.sigusr1 (Sys.Signal_handle (fun _ -> seen := true));
  signal_self ();
  try while not !seen do use (ref 0) done with Exit -> ()

let[@inline never] add3 a b c = a + b + c
let[@inline never] add_pair (a, b) = a + b

let[@inline never] wide a b c d e f g h i j k l m =
  a + b + c + d + e + f + g + h + i + j + k + l + m

let doubler = object method twice x = 2 * x end

let[@inline never] applications () =
  let partial = opaque (opaque add3 1) in
  use ((opaque (partial 2)) 3 + partial 2 3 + opaque add_pair (1, 2));
  use (wide 1 2 3 4 5 6 7 8 9 10 11 12 13 + opaque wide 1 2 3 4 5 6 7 8 9 10 11 12 13);
  use ((opaque doubler)#twice 2);
  use (Lazy.force (opaque (lazy (relay (-1)))))

let[@inline never] rec even n = if n = 0 then true else (use (relay (-1)); odd (n - 1))
and[@inline never] odd n = if n = 0 then false else (use (relay (-1)); opaque even (n - 1))

let[@inline never] c_calls () =
  use (call_back (fun x -> call_back relay x) (-1));
  use (call_back2 (add3 1) 2 + call_back3 add3 3);
  use (try call_back thrower 1 with Found _ -> 0);
  use (swallow (fun () -> raise Exit));
  use (twice 4 + sum9 1 2 3 4 5 6 7 8 9 + sum9_noalloc 1 2 3 4 5 6 7 8 9);
  use (sin (opaque 1.0) +. Sys.time ());
  use (Hashtbl.hash (opaque "text") + compare (opaque [ 1 ]) [ 2 ]);
  use (odd_frames relay 100)

(* Deep enough for the walker to find cycles, of one frame and of three. *)
let[@inline never] rec descend n = if n = 0 then 0 else 1 + descend (n - 1)

let[@inline never] rec first n = if n <= 0 then 0 else 1 + second n
and[@inline never] second n = try 1 + third n with Exit -> 0
and[@inline never] third n = if n = 60 then 2 + first (n - 1) else 1 + first (n - 1)

let[@inline never] run () =
  exceptions ();
  bounds ();
  collect ();
  signals ();
  applications ();
  use (even 4);
  c_calls ();
  use (descend 200 + first 100)

let () =
  run ();
  Printexc.record_backtrace true;
  exceptions ();
  Printexc.record_backtrace false
