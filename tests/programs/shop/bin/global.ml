let state = Shop.Server.create ()
let () = Lwt_main.run (Shop.Server.serve state)
