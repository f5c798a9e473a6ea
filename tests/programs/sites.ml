(* Usage: sites SEED.
   Six functions allocate blocks of different kinds, and keep a part of them. The seed chooses their
   rates, whether they share a root, whether they take turns or work in phases, and whether the heap
   is compacted. Prints "FUNCTION ALLOCATED LIVE" in bytes for each. *)

type chain = End | Ints of int * int * chain | Pair of (int * int) * chain | Held of Obj.t * chain

external unmarshal : string -> int -> Obj.t = "caml_input_value_from_bytes"

let message = Marshal.to_string (Array.init 2000 (fun i -> (i, i))) []
let[@inline never] ints chain i = Ints (i, i, chain)
let[@inline never] twins chain i = Ints (i, -i, chain)
let[@inline never] pairs chain i = Pair ((i, i), chain)
let[@inline never] strings chain _ = Held (Obj.repr (Bytes.create 55), chain)
let[@inline never] arrays chain i = Held (Obj.repr (Array.make 999 i), chain)
let[@inline never] values chain _ = Held (unmarshal message 0, chain)

(* Each site has its name, its function, and the bytes of one call. *)
let sites =
  [| ("ints", ints, 32); ("twins", twins, 32); ("pairs", pairs, 48); ("strings", strings, 88);
     ("arrays", arrays, 8024); ("values", values, 64_032) |]

let a = ref End and b = ref End and c = ref End and d = ref End and e = ref End and f = ref End

let () =
  Random.init (int_of_string Sys.argv.(1));
  let choose choices = choices.(Random.int (Array.length choices)) in
  let roots = choose [| [| a; b; c; d; e; f |]; [| a; a; a; a; a; a |]; [| a; b; a; b; c; c |] |] in
  let turns = 200 and phases = choose [| 1; 1; 3 |] and compaction = choose [| -1; -1; 100; 190 |] in
  let calls bytes (_, _, size) = choose bytes * 1_000_000 / size / turns in
  let kept = Array.map (calls [| 0; 3; 10; 30; 60 |]) sites in
  let dropped = Array.map (calls [| 0; 30; 300 |]) sites in
  for phase = 0 to phases - 1 do
    for turn = 1 to turns do
      for site = 0 to Array.length sites - 1 do
        let _, allocate, _ = sites.(site) and root = roots.(site) in
        if site mod phases = phase then begin
          for i = 1 to kept.(site) do root := allocate !root i done;
          for i = 1 to dropped.(site) do ignore (Sys.opaque_identity (allocate End i)) done
        end
      done;
      if turn = compaction && phase = phases - 1 then Gc.compact ()
    done
  done;
  Array.iteri
    (fun site (name, _, size) ->
      let bytes calls = calls * turns * size in
      Printf.printf "%s %d %d\n" name (bytes (kept.(site) + dropped.(site))) (bytes kept.(site)))
    sites
