(* Usage: keepers SECONDS. Fills its roots in the ways that samples alone would miss, and pauses for that long
   after each phase. It ends with 48 MB from [leak], which a compaction has moved, 32 MB from [load], 8 MB of
   Bigarray data and 24 MB from [finish]. At its peak it has those of [leak], and 150 MB from [temporary]. *)
let pause () = Unix.sleepf (float_of_string Sys.argv.(1))
let leaked = ref [] and loaded = ref [||] and buffer = ref None and finished = ref []
let[@inline never] leak () = for i = 1 to 2_000_000 do leaked := i :: !leaked done
let[@inline never] finish () = for i = 1 to 1_000_000 do finished := i :: !finished done

let[@inline never] temporary () =
  let large = List.init 150 (fun _ -> Bytes.make 1_000_000 'x') in
  pause ();
  List.length large

let[@inline never] load message = loaded := (Marshal.from_string message 0 : (int * int) array)

let () =
  leak ();
  pause ();
  ignore (temporary ());
  Gc.compact ();
  load (Marshal.to_string (Array.init 1_000_000 (fun i -> (i, i))) []);
  buffer := Some (Bigarray.(Array1.create char c_layout 8_000_000));
  Bigarray.Array1.fill (Option.get !buffer) 'x';
  pause ();
  finish ()
