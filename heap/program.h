// What heap analysis needs from a process's OCaml binaries: its globals, frame descriptors and
// runtime variables. All addresses are relocated to those of the process.
#pragma once

#include <list>
#include <string>
#include <unordered_map>

#include "heap/memory.h"
#include "symbolizer/binary/namer.h"

namespace ocs::heap {

struct Program {
  struct Unit {
    std::string module;
    // The unit's gc_roots: a null-terminated list of static blocks that may point into the heap.
    Address globals;
  };

  const ocaml::Release* release = nullptr;
  std::vector<Unit> units;  // The compilation units, in link order.
  // The source name of each global, such as "Main.table", by the address of its field. A field that
  // holds a submodule has no entry, or a module's name.
  std::unordered_map<Address, std::string> field_names;
  std::vector<ocaml::FrameRoots> frames;  // The frame descriptors, sorted by return address.
  std::vector<AddressRange> compiled_code;
  std::vector<AddressRange> variables;  // The .bss sections of the runtime and the Thread library.
  std::vector<Address> c_roots;         // The skip lists of the global roots that C code registers.
  // The addresses of Caml_state, caml_heap_start and caml_ephe_list_head, in OCaml 4 only.
  Address state = 0;
  Address first_chunk = 0;
  Address ephemerons = 0;
  // `function_at` returns the name of the OCaml function that contains an address, or "".
  std::function<std::string(Address)> function_at = [](Address) { return ""; };

  [[nodiscard]] bool has_domains() const { return release->state.has_domains(); }
};

class ProgramFiles {
 public:
  ProgramFiles() = default;
  ProgramFiles(const ProgramFiles&) = delete;
  ProgramFiles& operator=(const ProgramFiles&) = delete;

  // Adds a native OCaml binary that the process has mapped at `code`, from file offset `offset`.
  void add(Fd fd, AddressRange code, std::uint64_t offset, const WordReader& read);
  // Returns a Program that is valid while this object lives. Throws unless the files contain an
  // OCaml runtime whose layout we know.
  [[nodiscard]] const Program& finish();

 private:
  struct File {
    Fd fd;
    Binary binary;
    Address bias;
    Namer namer{};
  };

  void add_units(const File& file, const WordReader& read);
  [[nodiscard]] std::string function_at(Address address);

  std::list<File> files_;
  std::string version_;
  Program program_;
};

}  // namespace ocs::heap
