(* The main domain sleeps while another computes. *)
let rec spin n = if n > 0 then spin (Sys.opaque_identity n - 1)
let () = Domain.join (Domain.spawn (fun () -> spin 500_000_000))
