type t

val create : unit -> t

val serve : t -> unit Lwt.t
(** Prints "ready", and again after it has handled as many requests as each line of input says. *)
