(* Three anonymous functions on consecutive lines, with 1, 3 and 9 shares of the time. *)
let[@inline never] apply f n = 1 + f n
let[@inline always] burn n = let x = ref n in for _ = 1 to n / 4 do x := !x * !x * !x * !x * !x + 1 done; !x
let[@inline never] go n =
  ignore (apply (fun k -> burn k + n) n);
  ignore (apply (fun k -> burn k + n) (3 * n));
  ignore (apply (fun k -> burn k + n) (9 * n))
let () = while Sys.time () < 1.3 do go (200_000 + Random.int 200_000) done
