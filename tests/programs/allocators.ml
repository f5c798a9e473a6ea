(* Ways of allocating, chosen by name. Each runs for the given CPU time. *)

let seconds = float_of_string Sys.argv.(2)
let keep x = ignore (Sys.opaque_identity x)
let repeat step = while Sys.time () < seconds do for i = 1 to 1000 do step i done done

(* It writes to young blocks and allocates nothing. *)
let[@inline never] mutate cells i =
  for k = 0 to Array.length cells - 1 do cells.(k) := i done

(* 3 and 9 words, which the compiler allocates together. *)
let[@inline never] merged i =
  let small = (i, i) in
  let large = (i, i, i, i, i, i, i, small) in
  large

(* 21 words each: from OCaml, filled in by C, never filled in, and filled in later. *)
let[@inline never] in_ocaml i = (i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i)
let[@inline never] in_c i = Array.length (Array.make 20 i)
let[@inline never] blank () = Bytes.length (Bytes.create 159)
let[@inline never] to_fill () = Some (Bytes.create 143)
let[@inline never] fill = function Some bytes -> Bytes.fill bytes 0 143 'x' | None -> ()

let[@inline never] first i = (i, i)
let[@inline never] second i = (i, i)

(* Large blocks in a tight loop, which traps would slow many times over, and larger ones at leisure. *)
let[@inline never] tight () = for _ = 1 to 2000 do keep (Bytes.create 4000) done
let[@inline never] leisurely () = for i = 1 to 100_000 do keep i done; keep (Bytes.create 400_000)

(* Irregular work, with the runtime's own sampler counting beside ours. *)
module Keys = Map.Make (Int)

let[@inline never] by_map n = Keys.cardinal (List.fold_left (fun m k -> Keys.add k k m) Keys.empty n)
let[@inline never] by_sort n = List.length (List.sort compare n)
let[@inline never] by_text n = List.length (List.map string_of_int n)
let[@inline never] by_init () = 0 :: List.init (Random.int 100) (fun _ -> Random.int 1000)

let memprof () =
  (* A watchpoint takes one sample in a pass over the minor heap, so a small heap gives more. *)
  Gc.set { (Gc.get ()) with minor_heap_size = 32_768 };
  let counts = Hashtbl.create 8 in
  let site = ref "" in
  let count (a : Gc.Memprof.allocation) =
    Hashtbl.replace counts !site (a.n_samples + Option.value ~default:0 (Hashtbl.find_opt counts !site));
    None
  in
  ignore
    (Gc.Memprof.start ~sampling_rate:1e-4 ~callstack_size:0
       { Gc.Memprof.null_tracker with alloc_minor = count; alloc_major = count });
  repeat (fun _ ->
      site := "by_init";
      let numbers = by_init () in
      site := "by_map";
      keep (by_map numbers);
      site := "by_sort";
      keep (by_sort numbers);
      site := "by_text";
      keep (by_text numbers));
  Gc.Memprof.stop ();
  Hashtbl.iter (Printf.printf "%s %d\n") counts

let () =
  match Sys.argv.(1) with
  | "mutate" ->
      let cells = Array.init 250 (fun _ -> ref 0) in
      repeat (mutate cells)
  | "merged" -> repeat (fun i -> keep (merged i))
  | "stubs" -> repeat (fun i -> keep (in_ocaml i); keep (in_c i); keep (blank ()); fill (to_fill ()))
  | "resize" ->
      for i = 1 to 600_000_000 do keep (first i) done;
      Gc.set { (Gc.get ()) with minor_heap_size = 8_000_000 };
      for i = 1 to 600_000_000 do keep (second i) done
  | "forced" -> repeat (fun _ -> for i = 1 to 2000 do keep (first i) done;
                                 for i = 1 to 2000 do keep (second i) done; Gc.minor ())
  | "large" -> for _ = 1 to 1000 do tight () done; for _ = 1 to 20_000 do leisurely () done
  | _ -> memprof ()
