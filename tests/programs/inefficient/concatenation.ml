(* A report writer that builds its text with (^). The closure and its caller both end in tail calls. *)
let row (name, amount) = Printf.sprintf "%s,%d\n" name amount

let[@inline never] render rows =
  List.fold_left (fun text each -> text ^ row each) "" rows (* hot *)

let () =
  let rows = List.init 14_000 (fun i -> ("customer", i)) in
  Printf.printf "%d bytes\n" (String.length (render rows))
