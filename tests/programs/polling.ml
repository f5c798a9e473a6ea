(* usage: polling sleep|select|absolute SLEEP_US WORK_US SECONDS
   Sleeps and works in turn, as a polling server does. Prints the seconds of CPU time in [work], and
   then those of the whole process. *)
external now : unit -> (int[@untagged]) = "unused" "monotonic_ns" [@@noalloc]
external cpu_time : unit -> (int[@untagged]) = "unused" "thread_cpu_ns" [@@noalloc]
external sleep_until : (int[@untagged]) -> unit = "unused" "sleep_until_ns" [@@noalloc]

let sleep = 1000 * int_of_string Sys.argv.(2)
let burst = 1000 * int_of_string Sys.argv.(3)

(* The CPU clock leaves out any time in which another program had the CPU. The first and the last
   reading each leave out half of their own cost, so the cost of one reading is added. *)
let[@inline never] work () =
  let start = cpu_time () in
  let reading = cpu_time () - start in
  let stop = now () + burst in
  while now () < stop do for i = 1 to 100 do ignore (Sys.opaque_identity i) done done;
  cpu_time () - start + reading

let () =
  let deadline = ref (now ()) and worked = ref 0 in
  let stop = !deadline + truncate (1e9 *. float_of_string Sys.argv.(4)) in
  while now () < stop do
    deadline := !deadline + sleep + burst;
    (match Sys.argv.(1) with
     | "sleep" -> Unix.sleepf (float sleep /. 1e9)
     | "select" -> ignore (Unix.select [] [] [] (float sleep /. 1e9))
     | _ -> sleep_until !deadline);
    worked := !worked + work ()
  done;
  Printf.printf "%f %f\n" (float !worked /. 1e9) (Sys.time ())
