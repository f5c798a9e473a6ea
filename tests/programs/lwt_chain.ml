(* usage: lwt_chain SECONDS STEPS
   Computes in an Lwt callback that a chain of STEPS binds awaits. The chain is built again every
   10 ms, with garbage between its links. *)

open Lwt.Infix

let seconds = float_of_string Sys.argv.(1)
let steps = int_of_string Sys.argv.(2)

let[@inline never] compute () =
  let x = ref 1 in
  for _ = 1 to 10_000_000 do x := (!x * 1103515245) + 12345 done;
  !x

let[@inline never] rec descend n =
  ignore (Sys.opaque_identity (Bytes.create 200));
  if n = 0 then Lwt.pause () >|= compute else descend (n - 1) >>= fun x -> Lwt.return (x + n)

let () = while Sys.time () < seconds do ignore (Lwt_main.run (descend steps)) done
