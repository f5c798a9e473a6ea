#include "symbolizer/ocaml/libraries.h"

#include <algorithm>
#include <array>

#include "symbolizer/base/text.h"

namespace ocs::ocaml {

bool is_library_call(std::string_view function) {
  return starts_with_any(function, {"Stdlib.", "Unix.", "UnixLabels.", "Thread.", "Mutex.",
                                    "Condition.", "Event.", "Semaphore.", "Camlinternal", "caml_"});
}

// Programs name modules of their own Lwt_something too, so the prefix alone says nothing.
bool is_in_lwt(std::string_view function) {
  return function.starts_with("Lwt") &&
         starts_with_any(
             function.substr(3),
             {".",          "_bytes.",  "_condition.",  "_direct.",   "_engine.",  "_fmt.",
              "_gc.",       "_io.",     "_list.",       "_main.",     "_mutex.",   "_mvar.",
              "_pool.",     "_pqueue.", "_preemptive.", "_process.",  "_result.",  "_seq.",
              "_sequence.", "_stream.", "_switch.",     "_throttle.", "_timeout.", "_unix."});
}

bool is_lwt_plumbing(std::string_view function) { return function.starts_with("Lwt."); }

bool is_lwt_bind(std::string_view function) {
  return function.starts_with("Lwt.Sequential_composition.");
}

bool is_programs_own(std::string_view function) {
  return !is_library_call(function) && !is_in_lwt(function) &&
         !starts_with_any(function, {"Eio.", "Eio_linux.", "Eio_main.", "Eio_posix.", "Eio_unix.",
                                     "Eio_utils.", "Domain_local_await.", "Iomux.", "Uring."});
}

bool is_standard_library(std::string_view module) {
  return module == "Stdlib" || module == "Std_exit" || module.starts_with("Camlinternal");
}

bool is_well_known_library(std::string_view module, std::string_view file) {
  // The standard library's modules were top-level ones before OCaml 4.07.
  static constexpr auto kOfCompiler = std::to_array<std::string_view>(
      {"Array",      "Bigarray", "Buffer", "Bytes",  "Condition", "Digest",     "Event", "Filename",
       "Format",     "Hashtbl",  "Lexing", "List",   "Map",       "Marshal",    "Mutex", "Parsing",
       "Pervasives", "Printf",   "Queue",  "Random", "Scanf",     "Semaphore",  "Set",   "Stack",
       "Str",        "String",   "Sys",    "Thread", "Unix",      "UnixLabels", "Weak"});
  // A family, such as Cohttp, also has the modules that start with its name and an underscore.
  static constexpr auto kFamilies = std::to_array<std::string_view>(
      {"Angstrom", "Astring", "Async",   "Base",      "Base64", "Bigstringaf", "Cmdliner",
       "Cohttp",   "Conduit", "Core",    "Cstruct",   "Ctypes", "Digestif",    "Domainslib",
       "Dynlink",  "Eio",     "Faraday", "Findlib",   "Fl",     "Fmt",         "Iomux",
       "Ipaddr",   "Logs",    "Lwt",     "MenhirLib", "Mtime",  "Ppxlib",      "Ptime",
       "Q",        "Re",      "Sexplib", "Sexplib0",  "Ssl",    "Stdio",       "Stringext",
       "Uri",      "Uring",   "Uutf",    "Yojson",    "Z"});
  const bool is_in_compiler = base_name(file) == file || file.starts_with("otherlibs/");
  return (is_in_compiler && std::ranges::count(kOfCompiler, module) != 0) ||
         std::ranges::count(kFamilies, module.substr(0, module.find('_'))) != 0;
}

bool is_poller(std::string_view function) {
  return starts_with_any(
      function, {"Lwt_engine.", "Async_unix.Epoll_file_descr_watcher.",
                 "Async_unix.Select_file_descr_watcher.", "Linux_ext.Epoll.", "Eio_linux.Sched.",
                 "Eio_posix.Sched.", "Uring.wait", "Uring.submit", "Iomux.Poll."});
}

bool runs_event_loop(std::string_view function) {
  return is_poller(function) ||
         starts_with_any(function, {"Lwt_main.", "Async_unix.Raw_scheduler."});
}

bool is_pool_worker(std::string_view function) {
  return function == "Lwt_preemptive.worker_loop" ||
         function.starts_with("Eio_unix.Thread_pool.Free_pool.make_thread");
}

bool awaits_work(std::string_view function) {
  return function.find("pthread_cond_wait") != std::string_view::npos ||
         starts_with_any(function,
                         {"Lwt_preemptive.CELL.get", "Eio_unix.Thread_pool.Mailbox.take"});
}

std::string_view event_awaited_in(std::string_view function) {
  static constexpr auto kEvents = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"Lwt_unix.sleep", "a timer"},
      {"Lwt_unix.register_action", "a descriptor"},
      {"Lwt_unix.run_job", "a job in Lwt's thread pool"},
      {"Lwt_unix.wait", "a child process"},
      {"Lwt_preemptive.", "a thread of Lwt_preemptive"},
      {"Lwt_condition.", "a condition"},
      {"Lwt_mvar.", "an mvar"},
      {"Lwt_pool.acquire", "a member of a pool"},
      {"Lwt_pool.validate_and_return", "a member of a pool"},
      {"Lwt_stream.bounded_push", "a stream"},
      {"Eio.Time.sleep", "a timer"},
      {"Eio_posix.Low_level.sleep", "a timer"},
      {"Eio_linux.Low_level.sleep", "a timer"},
      {"Eio_posix.Low_level.await_", "a descriptor"},
      {"Eio_posix.Low_level.do_nonblocking", "a descriptor"},
      {"Eio_linux.Low_level.", "io_uring"},
      {"Eio.Eio_mutex.", "a mutex"},
      {"Eio.Condition.", "a condition"},
      {"Eio.Semaphore.", "a semaphore"},
      {"Eio.Stream.", "a stream"},
      {"Eio.Core.Promise.await", "a promise"},
      {"Eio.Core.Switch.", "the fibers of its switch"},
  });
  for (const auto& [prefix, event] : kEvents) {
    if (function.starts_with(prefix)) return event;
  }
  return {};
}

// A function of Lwt_stream's also awaits the promises of its caller's, but never protects those.
std::string_view event_awaited_through(std::string_view inner, std::string_view function) {
  const bool is_protected =
      is_lwt_plumbing(inner) && inner.find(".protected.") != std::string_view::npos;
  return is_protected && function.starts_with("Lwt_stream.") ? "a stream" : "";
}

}  // namespace ocs::ocaml
