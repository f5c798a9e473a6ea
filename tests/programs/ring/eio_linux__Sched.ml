(* A stand-in for Eio's scheduler on io_uring, which Debian does not package. Like that, it makes no
   system call while fibers are ready. *)

open Effect.Deep

type _ Effect.t += Yield : unit Effect.t

let ready = Queue.create ()
let yield () = Effect.perform Yield
let[@inline never] schedule () = match Queue.take_opt ready with Some resume -> resume () | None -> ()

let[@inline never] fork body =
  match_with body ()
    { retc = schedule; exnc = raise;
      effc = (fun (type a) (e : a Effect.t) ->
        match e with
        | Yield -> Some (fun (k : (a, unit) continuation) -> Queue.push (fun () -> continue k ()) ready; schedule ())
        | _ -> None) }

let[@inline never] run bodies =
  List.iter (fun body -> Queue.push (fun () -> fork body) ready) bodies;
  schedule ();
  ignore (Sys.opaque_identity ())
