type t

val create : string -> t
val visit : t -> string -> unit
