(* Spends a little time under each kind of name. *)

let[@inline never] spin n =
  let x = ref n in
  for _ = 1 to n do x := (!x * 1103515245) + 12345 done;
  !x

module Sub = struct
  let[@inline never] go n = 1 + spin n
  let[@inline never] ( +! ) a n = a + spin n
end

let[@inline never] outer n =
  let[@inline never][@local never] inner' m = n + spin m in
  1 + inner' n

let[@inline never] a__b n = 1 + spin n
let[@inline always] inlined n = 1 + spin n
let[@inline never] host n = 2 * inlined n
let[@inline never] optional ?(extra = 1) n = extra + spin n

let[@inline never] mapper n =
  List.length
    (List.map
       (fun m -> n + spin m)
       [ n ])

let () =
  let n = 300_000 in
  while Sys.time () < 0.4 do
    ignore (Sub.go n + Sub.(1 +! n) + outer n + a__b n + host n + optional n + mapper n)
  done
