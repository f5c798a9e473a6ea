(* A quarter of the time each: C frames of odd shapes, a C signal handler on its
   own stack, the vDSO, and a C call with arguments on the stack. *)

external odd_frames : (int -> int) -> int = "stub_odd_frames"
external signal_self : unit -> unit = "stub_signal_self"
external read_clock : unit -> unit = "stub_read_clock" [@@noalloc]

external many : int -> int -> int -> int -> int -> int -> int -> int -> int
  = "native_only" "stub_many"

let seconds = float_of_string Sys.argv.(1)

let[@inline never] called_back n =
  let x = ref n in
  for _ = 1 to n do x := (!x * 1103515245) + 12345 done;
  !x

let[@inline never] in_odd_frames () = 1 + odd_frames called_back
let[@inline never] in_signal () = signal_self (); 0
let[@inline never] in_clock () = for _ = 1 to 10_000 do read_clock () done; 0
let[@inline never] in_many () = for i = 1 to 10_000 do ignore (many i 2 3 4 5 6 7 8) done; 0

let[@inline never] root () =
  while Sys.time () < 0.25 *. seconds do ignore (in_odd_frames ()) done;
  while Sys.time () < 0.50 *. seconds do ignore (in_signal ()) done;
  while Sys.time () < 0.75 *. seconds do ignore (in_clock ()) done;
  while Sys.time () < seconds do ignore (in_many ()) done

let () = root ()
