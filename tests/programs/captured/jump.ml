(* Works for 3 s, takes 200 MB at once, and works for 3 s more. *)
let[@inline never] work () =
  let deadline = Sys.time () +. 3. in
  while Sys.time () < deadline do
    for i = 1 to 100_000 do ignore (Sys.opaque_identity (i, i)) done
  done

let[@inline never] jump () = Sys.opaque_identity (Array.init 200 (fun _ -> Bytes.make 1_000_000 'x'))

let () =
  work ();
  let kept = jump () in
  work ();
  ignore (Sys.opaque_identity kept)
