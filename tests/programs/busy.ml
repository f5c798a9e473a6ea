(* Usage: busy MODE. Keeps its live data at a constant size while it changes that data as fast as it can.
   Prints "truth live BYTES", the runtime's own count, and then "ready". *)
module M = Map.Make (Int)

type item = { id : int; name : string }

let item id = { id; name = string_of_int (1_000_000_000 + id) }
let n = 100_000
let map_of size = List.fold_left (fun m k -> M.add k (item k) m) M.empty (List.init size Fun.id)

let announce () =
  Gc.full_major ();
  Gc.full_major ();
  Printf.printf "truth live %d\nready\n%!" (8 * (Gc.stat ()).live_words)

let rec update size map steps =
  if steps = 0 then map
  else
    let k = Random.int size in
    update size (M.add k (item k) map) (steps - 1)

let table_of size =
  let table = Hashtbl.create 1 in
  for k = 1 to size do Hashtbl.replace table k (item k) done;
  table

(* Each of 400 parts is made anew in its turn, so at most one of them exists twice. *)
let rebuild make =
  let parts = Array.init 400 (fun _ -> make ()) in
  announce ();
  for i = 0 to max_int do parts.(i mod 400) <- make () done

let threads () =
  let lock = Mutex.create () and started = ref 0 in
  Mutex.lock lock;
  let rec work i map =
    if i mod 2 = 0 then Thread.delay 0.001 else Thread.yield ();
    work i (update 1_000 map 200)
  in
  let worker i =
    let map = map_of 1_000 in
    incr started;
    Mutex.lock lock;
    Mutex.unlock lock;
    ignore (Sys.opaque_identity (work i map))
  in
  let all = List.init 100 (Thread.create worker) in
  while !started < 100 do Thread.delay 0.01 done;
  announce ();
  Mutex.unlock lock;
  List.iter Thread.join all

let rec deep depth =
  let mine = item depth in
  if depth = 0 then (
    announce ();
    while true do ignore (Sys.opaque_identity (item 0)) done)
  else deep (depth - 1);
  ignore (Sys.opaque_identity mine)

let () =
  match Sys.argv.(1) with
  | "map" ->
      let map = map_of n in
      announce ();
      ignore (update n map max_int)
  | "rebuilt" -> rebuild (fun () -> M.map (fun old -> item old.id) (map_of 250))
  | "resized" -> rebuild (fun () -> table_of 300)
  | "marshal" ->
      let text = Marshal.to_string (map_of 250) [] in
      (* OCaml 5.3 starts no collection in this loop by itself. *)
      let count = ref 0 in
      rebuild (fun () : item M.t ->
          incr count;
          if !count mod 8_000 = 0 then Gc.full_major ();
          Marshal.from_string text 0)
  | "large" -> rebuild (fun () -> Array.make 4_000 0.5)
  | "compaction" ->
      let map = ref (map_of n) in
      announce ();
      while true do
        map := update n !map 2_000;
        Gc.compact ()
      done
  | "swap" ->
      (* This mode moves pointers about, and never allocates. *)
      let slots = Array.init n item in
      announce ();
      for i = 0 to max_int do
        let a = i mod n and b = i * 7_919 land max_int mod n in
        let moved = slots.(a) in
        slots.(a) <- slots.(b);
        slots.(b) <- moved
      done
  | "in_c" ->
      (* This mode spends nearly all its time in C calls that do not allocate. *)
      let map = map_of n and text = Bytes.make 4_000_000 'x' in
      announce ();
      while true do
        Bytes.fill text 0 (Bytes.length text) 'y';
        ignore (Sys.opaque_identity map)
      done
  | "deep" -> deep n
  | "threads" -> threads ()
  | mode -> failwith mode
