(* A fiber grows its stack on the main domain, is resumed on another, and there
   is called back from C, for which the runtime unlinks it from its parent. *)

open Effect
open Effect.Deep

external odd_frames : (int -> int) -> int = "stub_odd_frames"

type _ Effect.t += Move : unit Effect.t

let seconds = float_of_string Sys.argv.(1)

(* An iteration is one long chain of dependent multiplications, so that it costs the
   same wherever the loop lies. A short loop's speed depends on its alignment. *)
let[@inline always] burn n =
  let x = ref n in
  for _ = 1 to n / 4 do x := (!x * !x * !x * !x * !x) + 12345 done;
  !x

let[@inline never] before_move () = burn 5_000_000
let[@inline never] after_move n = burn (50 * n)

let[@inline never] rec grow n =
  if n > 1 then 1 + grow (n - 1)
  else begin
    ignore (before_move ());
    perform Move;
    1 + odd_frames after_move
  end

let[@inline never] resumer k = 1 + continue k ()

let[@inline never] starter () =
  let effc (type a) : a Effect.t -> ((a, int) continuation -> int) option = function
    | Move -> Some (fun k -> Domain.join (Domain.spawn (fun () -> 1 + resumer k)))
    | _ -> None
  in
  1 + try_with grow 500 { effc }

let[@inline never] root () = while Sys.time () < seconds do ignore (starter ()) done
let () = root ()
