(* Runs for argv.(1) seconds beside argv.(2) threads that compute. The main thread answers requests that
   take no work. Prints "truth sleep SECONDS" for the time it meant to sleep, "truth request SECONDS" for
   what that took, and "truth life SECONDS". *)

let stop = Unix.gettimeofday () +. float_of_string Sys.argv.(1)

let[@inline never] compute () =
  while Unix.gettimeofday () < stop do
    ignore (Sys.opaque_identity (List.init 1000 Fun.id))
  done

let[@inline never] request () = Unix.sleepf 0.005; 0

let () =
  let start = Unix.gettimeofday () and count = ref 0 in
  let workers = List.init (int_of_string Sys.argv.(2)) (fun _ -> Thread.create compute ()) in
  let first = Unix.gettimeofday () in
  while Unix.gettimeofday () < stop do
    count := !count + 1 + request ()
  done;
  Printf.printf "truth request %f\n" (Unix.gettimeofday () -. first);
  List.iter Thread.join workers;
  Printf.printf "truth sleep %f\ntruth life %f\n" (0.005 *. float !count) (Unix.gettimeofday () -. start)
