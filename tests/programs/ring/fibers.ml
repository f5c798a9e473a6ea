(* [search] is always ready, and [render] holds the scheduler up three times for 100 ms. Prints
   "truth render MILLISECONDS" for each call. *)

let now = Unix.gettimeofday

let[@inline always] spin seconds =
  let stop = now () +. seconds and x = ref 1 in
  while now () < stop do for _ = 1 to 20_000 do x := (!x * 1103515245) + 12345 done done;
  ignore (Sys.opaque_identity !x)

let[@inline never] search () = spin 0.0003
let[@inline never] render () = spin 0.1
let running = ref true
let searches () = while !running do search (); Eio_linux__Sched.yield () done

let renders () =
  for _ = 1 to 3 do
    for _ = 1 to 700 do Eio_linux__Sched.yield () done;
    let start = now () in
    render ();
    Printf.printf "truth render %f\n" (1000. *. (now () -. start))
  done;
  for _ = 1 to 100 do Eio_linux__Sched.yield () done;
  running := false

let () = Eio_linux__Sched.run [ searches; renders ]
