(* Keeps arrays in a suspended fiber, under a running one, and in another domain's frame. *)

type _ Effect.t += Suspend : unit Effect.t

let[@inline never] keep_during kilobytes wait =
  let local = Array.make (125 * kilobytes) 0 in
  wait ();
  ignore (Sys.opaque_identity local)

let parked : (unit, unit) Effect.Deep.continuation option ref = ref None

let in_fiber body =
  let effc (type a) (effect_ : a Effect.t) =
    match effect_ with
    | Suspend -> Some (fun (rest : (a, unit) Effect.Deep.continuation) -> parked := Some rest)
    | _ -> None
  in
  Effect.Deep.try_with body () { effc }

let () =
  in_fiber (fun () -> keep_during 100 (fun () -> Effect.perform Suspend));
  ignore (Domain.spawn (fun () -> keep_during 200 (fun () -> Unix.sleep 1000)));
  Unix.sleepf 0.2;
  keep_during 300 (fun () ->
      in_fiber (fun () -> keep_during 400 (fun () -> print_endline "ready"; ignore (input_line stdin))))
