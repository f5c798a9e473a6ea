(* A simulation whose particles have an integer field, so that each new position is boxed. *)
type particle = { id : int; mutable position : float }

let advance particles step =
  for i = 0 to Array.length particles - 1 do
    let particle = particles.(i) in
    particle.position <- particle.position +. step (* hot *)
  done

let () =
  let particles = Array.init 200_000 (fun id -> { id; position = 0. }) in
  for _ = 1 to 40 do
    advance particles 0.01
  done;
  Printf.printf "%d %f\n" particles.(7).id particles.(7).position
