(* Threads contend for mutexes and a channel, and never deadlock, as they take the mutexes in one
   order. Each holds the others' next mutex in turn, so readings from different instants would
   show cycles. *)

let mutexes = Array.init 3 (fun _ -> Mutex.create ())
let sink = open_out "/dev/null"

let[@inline never] contend () =
  while true do
    let first = Random.int 2 in
    let second = first + 1 + Random.int (2 - first) in
    Mutex.lock mutexes.(first);
    Mutex.lock mutexes.(second);
    output_string sink "held";
    flush sink;
    Thread.delay 0.00005;
    Mutex.unlock mutexes.(first);
    Mutex.unlock mutexes.(second)
  done

let () =
  for _ = 1 to 8 do ignore (Thread.create contend ()) done;
  print_endline "ready";
  contend ()
