(* A ray caster that finds each ray's nearest hit with the polymorphic comparison. *)
type hit = { distance : float; shape : int }

let nearest hits =
  let best = ref hits.(0) in
  for i = 1 to Array.length hits - 1 do
    if compare hits.(i) !best < 0 then best := hits.(i) (* hot *)
  done;
  !best

let () =
  let hits = Array.init 1000 (fun shape -> { distance = Random.float 1.; shape }) in
  let sum = ref 0 in
  for _ = 1 to 25_000 do
    sum := !sum + (nearest hits).shape
  done;
  Printf.printf "%d\n" !sum
