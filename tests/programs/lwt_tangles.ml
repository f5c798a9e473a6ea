(* usage: lwt_tangles CASE
   Leaves promises pending in shapes that are not plain chains, and prints "ready". The test has each
   case's truth. *)

open Lwt.Infix

let kept = ref []
let keep promise = kept := Obj.repr promise :: !kept
let many f = for _ = 1 to 20 do keep (f ()) done
let[@inline never] say text = print_string text; Lwt.return_unit
let stop, stopper = Lwt.wait ()
let[@inline never] read () = Lwt_unix.sleep 100. >>= fun () -> say "read"
let[@inline never] handler () = Lwt.pick [ stop; read () ] >>= fun () -> say "handler"
let[@inline never] clean_up () = stop >>= fun () -> say "clean_up"
let cache = Hashtbl.create 2

let[@inline never] rec load key =
  if not (Hashtbl.mem cache key) then
    Hashtbl.add cache key (Lwt.pause () >>= fun () -> load (not key) >>= fun () -> say "load");
  Hashtbl.find cache key

let[@inline never] request () = load true >>= fun () -> say "request"
let stream, push = Lwt_stream.create ()
let pool = Lwt_pool.create 1 Lwt.return
let[@inline never] reader () = Lwt_stream.next stream >>= fun () -> say "reader"
let[@inline never] consumer () = Lwt_stream.iter_s (fun () -> stop) (Lwt_stream.of_list [ () ]) >>= fun () -> say "consumer"
let[@inline never] borrower () = Lwt_pool.use pool (fun () -> stop) >>= fun () -> say "borrower"
let[@inline never] opener () = Lwt_unix.openfile Sys.argv.(2) [ O_RDONLY ] 0 >>= fun _ -> say "opener"

let () =
  (match Sys.argv.(1) with
  | "shared_first" -> keep (clean_up ()); many handler
  | "shared_last" -> many handler; keep (clean_up ())
  | "cycle" -> many request
  | "stream" -> many reader
  | "consumer" -> keep (consumer ())
  | "pool" -> many borrower
  | _ -> keep (opener ()));
  Lwt_main.run (Lwt_unix.sleep 0.01);
  print_endline "ready";
  Unix.sleep 100;
  keep (stopper, push)
