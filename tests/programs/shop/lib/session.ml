type event = Login | Visit of { page : string; time : float }
type t = { user : string; mutable log : event list }

let create user = { user; log = [ Login ] }
let visit t page = t.log <- Visit { page; time = Unix.gettimeofday () } :: t.log
