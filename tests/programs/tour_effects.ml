(* The same for OCaml 5's fibers. It follows tour.ml in one program. *)

open Effect
open Effect.Deep
open Tour

type _ Effect.t += Inner : int Effect.t | Outer : int Effect.t | Nobody : int Effect.t

let[@inline never] handle_inner (reply : (int, int) continuation -> int) body =
  let effc (type a) : a Effect.t -> ((a, int) continuation -> int) option = function
    | Inner -> Some reply
    | _ -> None
  in
  1 + try_with body () { effc }

let[@inline never] handle_outer body =
  let effc (type a) : a Effect.t -> ((a, int) continuation -> int) option = function
    | Outer -> Some (fun k -> 1 + continue k 2)
    | _ -> None
  in
  1 + try_with body () { effc }

let resume k = continue k 1
let[@inline never] nested body = handle_outer (fun () -> handle_inner resume body)

let () =
  use (nested (fun () -> perform Inner + perform Outer));
  use (try nested (fun () -> thrower 1) with Found _ -> 0);
  use (nested (fun () -> try perform Nobody with Unhandled _ -> 0));
  use (try perform Nobody with Unhandled _ -> 0);
  use (try handle_inner (fun k -> discontinue k Exit) (fun () -> perform Inner) with Exit -> 0);
  use (try handle_inner (fun k -> resume k + resume k) (fun () -> perform Inner)
       with Continuation_already_resumed -> 0);
  (* Stack growth, C calls, callbacks and the collector, all in a fiber. *)
  use (nested (fun () -> use (descend 200); c_calls (); collect (); perform Outer));
  use (nested (fun () -> call_back (fun _ -> nested (fun () -> perform Outer)) 0))
