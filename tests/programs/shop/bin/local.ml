let main () =
  let state = Shop.Server.create () in
  Lwt_main.run (Shop.Server.serve state)

let () = main ()
