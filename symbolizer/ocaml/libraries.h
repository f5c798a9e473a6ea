// Classifies the functions of OCaml's libraries for concurrency, by their names.
#pragma once

#include <string_view>

namespace ocs::ocaml {

// Returns whether a function is in the runtime or a library that ships with OCaml. A wait in such a
// function is attributed to its caller.
[[nodiscard]] bool is_library_call(std::string_view function);
// Returns whether a function is in one of Lwt's modules, such as Lwt_io.
[[nodiscard]] bool is_in_lwt(std::string_view function);
// Returns whether a function is in the module Lwt itself, which only connects promises.
[[nodiscard]] bool is_lwt_plumbing(std::string_view function);
// Returns whether a function is part of Lwt.bind or its like, which run a function of the caller's.
[[nodiscard]] bool is_lwt_bind(std::string_view function);
// Returns whether an OCaml function is in none of the libraries of OCaml, Lwt and Eio.
[[nodiscard]] bool is_programs_own(std::string_view function);

// Returns whether a top-level module is the standard library's, by a name that no program can use.
[[nodiscard]] bool is_standard_library(std::string_view module);
// Returns whether a top-level module with this source file has the name of one of the compiler's
// other libraries, or of a popular one. `file` is empty if it is unknown.
[[nodiscard]] bool is_well_known_library(std::string_view module, std::string_view file);

// Returns whether a function is where Lwt, Async or Eio waits when it has nothing to do.
[[nodiscard]] bool is_poller(std::string_view function);
// Returns whether a function is on the stack for as long as an event loop runs.
[[nodiscard]] bool runs_event_loop(std::string_view function);

// Returns whether a function is the main loop of a thread pool's worker.
[[nodiscard]] bool is_pool_worker(std::string_view function);
// Returns whether a worker that calls this function from its main loop is waiting for work.
[[nodiscard]] bool awaits_work(std::string_view function);

// Returns what a task waits for in this function, such as "a timer", or an empty string.
[[nodiscard]] std::string_view event_awaited_in(std::string_view function);
// Likewise, for a function that awaits its event through `inner`, which is one of Lwt's.
[[nodiscard]] std::string_view event_awaited_through(std::string_view inner,
                                                     std::string_view function);

}  // namespace ocs::ocaml
