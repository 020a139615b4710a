(* Spends its time in an operator. *)
let[@inline never] show total = print_int total

(* It is not the first function, which perf calls code_begin. Its symbol has escapes. *)
let[@inline never] ( +! ) total rounds =
  let sum = ref total in
  for i = 1 to rounds do
    sum := (!sum * 31) + i
  done;
  !sum

let () = show (1 +! 200_000_000)
