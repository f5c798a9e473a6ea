(* An index of paths whose keys differ only after the ten values that Hashtbl.hash looks at. *)
let path i = List.init 12 (fun depth -> if depth = 11 then i else depth)

let index paths =
  let table = Hashtbl.create 16 in
  for i = 0 to Array.length paths - 1 do
    Hashtbl.replace table paths.(i) i (* hot *)
  done;
  table

let () = Printf.printf "%d paths\n" (Hashtbl.length (index (Array.init 3000 path)))
