(* Keeps 3 MB in finalisers' closures, 4 in an alarm, 5 along a chain of ephemerons and 6 in Memprof's tracker.
   Prints the runtime's count of all that is live, then "ready", and waits. *)
module Links = Ephemeron.K1.Make (struct
  type t = int ref

  let equal = ( == )
  let hash = ( ! )
end)

let handles = List.init 100 ref
let links = Links.create 1_000
let first = ref 0

let rec link key n =
  if n <= 1_000 then (
    let next = ref n in
    Links.add links key (next, Bytes.make 4_950 'x');
    link next (n + 1))

let[@inline never] register () =
  let finalise handle =
    let a = Bytes.make 10_000 'x' and b = Bytes.make 20_000 'x' in
    Gc.finalise (fun _ -> Bytes.set a 0 'y') handle;
    Gc.finalise_last (fun () -> Bytes.set b 0 'y') handle
  in
  List.iter finalise handles;
  let kept = Bytes.make 4_000_000 'x' in
  ignore (Gc.create_alarm (fun () -> Bytes.set kept 0 'y'));
  link first 1

let tracked =
  let given = ref false in
  let alloc_major _ = if !given then None else (given := true; Some (Bytes.make 6_000_000 'x')) in
  ignore (Gc.Memprof.start ~sampling_rate:0.01 { Gc.Memprof.null_tracker with alloc_major });
  Array.make 10_000 0

let () =
  register ();
  Gc.full_major ();
  Gc.full_major ();
  Printf.printf "truth live %d\nready\n%!" (8 * (Gc.stat ()).live_words);
  ignore (read_line ())
