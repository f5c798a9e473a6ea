// What heap analysis needs from a process's binaries: its globals, frame descriptors and runtime
// variables. All addresses are relocated to those of the process.
#pragma once

#include <string>
#include <unordered_map>

#include "heap/memory.h"
#include "symbolizer/cmt/files.h"
#include "symbolizer/model/location.h"
#include "symbolizer/ocaml/frame_table.h"

namespace ocs::heap {

// The places in a program's code at which a thread leaves the heap whole.
struct SafePoints {
  Address after_collection = 0;
  Address after_blocking = 0;
  Address before_c_call = 0;  // This one instruction counts as compiled code.
  // In compiled OCaml code the heap is whole too, but the top frame's roots must be guessed.
  std::vector<AddressRange> compiled_code{};
  // So it is in stubs: the C code that was linked with OCaml code, other than the runtime's.
  std::vector<AddressRange> stub_code{};

  // A thread that is promoting blocks will reach `after_collection`.
  std::vector<AddressRange> promotion_code{};

  // The lists are sorted and disjoint.
  [[nodiscard]] bool is_compiled(Address address) const {
    return find_containing(compiled_code, address) != nullptr;
  }
  [[nodiscard]] bool is_stub(Address address) const {
    return find_containing(stub_code, address) != nullptr;
  }
};

struct GlobalDefinition {
  SourceFrame frame;
  Position origin{};  // Where the expression starts whose last stored value the global has.
};

struct Program {
  struct Unit {
    std::string module;
    // The unit's gc_roots: a null-terminated list of static blocks that may point into the heap.
    Address globals;
    std::string name{};  // The compiler's name for the unit, such as "Stdlib__List".
    Address block = 0;   // The block that has the unit's top-level values.
    AddressRange code{};
    std::size_t file = 0;  // The index in `files` of the file that has the unit.
  };
  struct File {
    std::string path;
    std::uint64_t unix_ns = 0;  // The time at which the file was linked.
    bool is_flambda = false;
  };
  // The function that makes a call, and the position of the call there.
  struct Call {
    std::string_view function;
    std::string_view file;
    Position position;
    bool is_inlined;  // The call is in code that was inlined at that position.
  };
  struct Function {
    AddressRange code{};
    std::string name{};  // The last part of the function's name, which is empty if it has none.
    Position start{};    // Only DWARF gives the start.
  };

  const ocaml::Release* release = nullptr;
  std::vector<Unit> units;  // The compilation units, by their address in each file.
  std::vector<File> files{};
  cmt::LinkedDigests digests{};
  // The source name and line of each global, such as "Main.table", by the address of its field. A
  // field that holds a submodule has no entry, or a module's name.
  std::unordered_map<Address, GlobalDefinition> definitions;
  std::vector<ocaml::FrameRoots> frames;  // The frame descriptors, sorted by return address.
  SafePoints safe_points;
  AddressRange compaction;              // The code of caml_compact_heap.
  std::vector<AddressRange> variables;  // The .bss sections of the runtime and the Thread library.
  std::vector<Address> c_roots;         // The skip lists of the global roots that C code registers.
  Address roots_hook = 0;
  // Only OCaml 4 has Caml_state, caml_heap_start, caml_ephe_list_head and caml_memprof_do_roots.
  Address state = 0;
  Address first_chunk = 0;
  Address ephemerons = 0;
  Address memprof_roots = 0;

  // `function_at` returns the OCaml function that contains an address. Its name is empty if
  // unknown.
  std::function<SourceFrame(Address)> function_at = [](Address) { return SourceFrame(); };
  // `frames_at` also returns the functions that are inlined there, outermost first.
  std::function<std::vector<SourceFrame>(Address)> frames_at = [](Address) {
    return std::vector<SourceFrame>();
  };
  // `awaiter_at` names the function of a closure that an Lwt callback will run, with its first
  // line.
  std::function<SourceFrame(Address)> awaiter_at = [](Address) { return SourceFrame(); };
  std::function<ocs_function_role(Address)> role_at = [](Address) { return OCS_NO_ROLE; };
  std::function<Function(Address)> function_around = [](Address) { return Function(); };
  // `calls_in` returns the calls and allocations that have debug records in a range of code.
  std::function<std::vector<Call>(AddressRange)> calls_in = [](AddressRange) {
    return std::vector<Call>();
  };
  // `constant_at` returns the C string at an address in one of the program's files, or "".
  std::function<std::string(Address)> constant_at = [](Address) { return ""; };
  // `references_of` returns the variables and functions that the C function at an address uses.
  std::function<std::vector<Address>(Address)> references_of = [](Address) {
    return std::vector<Address>();
  };

  [[nodiscard]] bool has_domains() const { return release->state.has_domains(); }
};

}  // namespace ocs::heap
