(* Prints "ready" twice, and waits for a line after each. In between, 10 MB of sessions pass from a queue to a
   handler's stack and grow by 1 MB, a cache loses 4 MB that a leak of the same shape gains, and one of two
   roots that share 12 MB grows by 3 MB. *)
let ready = Queue.create ()
let strings count = List.init count (fun _ -> Bytes.make 960 'x')
let cache = ref (strings 8_000)
let leak = ref (strings 4_000)
let a = ref []
let b = ref []
let wait () = print_endline "ready"; ignore (read_line ())
let add sessions = List.iter (fun text -> Hashtbl.add sessions (Hashtbl.length sessions) text)

let[@inline never] handler sessions =
  add sessions (strings 1_000);
  cache := List.filteri (fun i _ -> i < 4_000) !cache;
  leak := strings 4_000 @ !leak;
  a := strings 3_000 :: !a;
  wait ();
  print_int (Hashtbl.length sessions)

let[@inline never] start () =
  let sessions = Hashtbl.create 16 and common = strings 12_000 in
  add sessions (strings 10_000);
  Queue.add (fun () -> handler sessions) ready;
  a := [ common ];
  b := [ common; strings 1_000 ]

let () =
  start ();
  wait ();
  Queue.pop ready ()
