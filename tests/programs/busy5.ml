(* Usage: busy5 MODE. Like busy.ml, for the domains and fibers of OCaml 5. *)
module M = Map.Make (Int)

let value k = string_of_int (1_000_000_000 + k)
let map_of size = List.fold_left (fun m k -> M.add k (value k) m) M.empty (List.init size Fun.id)

let announce () =
  for _ = 1 to 3 do Gc.full_major () done;
  Printf.printf "truth live %d\nready\n%!" (8 * (Gc.stat ()).live_words)

let domains () =
  let started = Atomic.make 0 and go = Atomic.make false in
  let rec work i step map =
    (* One domain also sleeps, so its backup thread has to collect for it. *)
    if i = 0 && step mod 1_000 = 0 then Unix.sleepf 0.002;
    let k = step * 7_919 land max_int mod 40_000 in
    work i (step + 1) (M.add k (value k) map)
  in
  let worker i () =
    let map = map_of 40_000 in
    Atomic.incr started;
    while not (Atomic.get go) do Unix.sleepf 0.01 done;
    work i 0 map
  in
  let all = List.init 4 (fun i -> Domain.spawn (worker i)) in
  while Atomic.get started < 4 do Unix.sleepf 0.01 done;
  announce ();
  Atomic.set go true;
  List.iter Domain.join all

type _ Effect.t += Yield : unit Effect.t

let fibers () =
  let ready = Queue.create () in
  let effc (type a) : a Effect.t -> _ = function
    | Yield -> Some (fun (k : (a, unit) Effect.Deep.continuation) -> Queue.push (fun () -> Effect.Deep.continue k ()) ready)
    | _ -> None
  in
  let rec fiber data =
    Effect.perform Yield;
    fiber (List.map (fun cell -> ref (!cell + 1)) data)
  in
  for _ = 1 to 3_000 do Effect.Deep.try_with fiber (List.init 100 ref) { effc } done;
  announce ();
  while true do Queue.pop ready () done

(* Each part is made anew by a domain that ends at once. *)
let spawning () =
  let parts = Array.init 400 (fun _ -> map_of 400) in
  announce ();
  for i = 0 to max_int do Domain.join (Domain.spawn (fun () -> parts.(i mod 400) <- map_of 400)) done

(* All the data is young as a domain ends. Its last collection runs with no OCaml frame on its stack, and the main
   domain's backup thread does a share of it. *)
let ending () =
  let cells = Array.init 100_000 (fun _ -> List.init 8 Fun.id) in
  let renew () =
    Gc.set { (Gc.get ()) with minor_heap_size = 4 lsl 20 };
    Array.map_inplace (List.map succ) cells
  in
  announce ();
  while true do Domain.join (Domain.spawn renew) done

external hide_as_domains_end : int list ref -> unit = "hide_as_domains_end"
external hide_in_backup_threads : int list ref -> unit = "hide_in_backup_threads"

let hidden = ref []

let hiding hide work () =
  hidden := List.init 200_000 Fun.id;
  announce ();
  hide hidden;
  while true do Domain.join (Domain.spawn work) done

external litter_as_domains_start : unit -> unit = "litter_as_domains_start"

(* The Thread library leaves most of a thread's record uninitialised until the thread first blocks. *)
let never_blocked () =
  let cells = Array.init 100_000 ref and started = Atomic.make false in
  let work () =
    Atomic.set started true;
    for i = 0 to max_int do cells.(i mod 100_000) <- ref i done
  in
  litter_as_domains_start ();
  let domain = Domain.spawn work in
  while not (Atomic.get started) do Thread.delay 0.01 done;
  Printf.printf "truth live %d\nready\n%!" (8 * Obj.reachable_words (Obj.repr (Array.init 100_000 ref)));
  Domain.join domain

let modes =
  [
    ("domains", domains);
    ("fibers", fibers);
    ("spawning", spawning);
    ("ending", ending);
    ("never_blocked", never_blocked);
    ("slow_ending", hiding hide_as_domains_end ignore);
    ("slow_backup", hiding hide_in_backup_threads (fun () -> while true do Gc.minor () done));
  ]

let () = List.assoc Sys.argv.(1) modes ()
