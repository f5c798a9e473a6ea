(* Keeps data as Rocq's VM does: on a stack that only caml_scan_roots_hook shows the collector, and in closures
   whose code is in memory from malloc. Prints what the hook holds, and the runtime's count of all that is live. *)
external push : Obj.t -> unit = "vm_push"
external pop : unit -> unit = "vm_pop"
external closure : Obj.t -> Obj.t = "vm_closure"

let[@inline never] data () = Obj.repr (List.init 50_000 (fun i -> ref i))
let closures = List.init 100 (fun _ -> closure (Obj.repr (Bytes.make 10_000 'x')))

let () =
  for _ = 1 to 4 do push (data ()) done;
  Gc.full_major ();
  pop ();
  Printf.printf "truth hook %d\n" (3 * 8 * Obj.reachable_words (data ()));
  Gc.full_major ();
  Gc.full_major ();
  Printf.printf "truth live %d\nready\n%!" (8 * (Gc.stat ()).live_words);
  ignore (read_line ())
