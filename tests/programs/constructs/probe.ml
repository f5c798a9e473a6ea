(* Prints the runtime's own account of the stack, and stays long enough to be sampled there. *)

let[@inline never] spin () =
  let until = Sys.time () +. 0.012 in
  while Sys.time () < until do
    for i = 1 to 100_000 do ignore (Sys.opaque_identity i) done
  done

(* [expected] is the caller's name in a profile, with $ for the line of the call. *)
let[@inline never] here expected =
  Printf.printf "== %s\n%s" expected (Printexc.raw_backtrace_to_string (Printexc.get_callstack 99));
  spin ();
  Sys.opaque_identity 1

let[@inline never] apply f = 1 + f 1
