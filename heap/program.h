// What a process's OCaml files say about its heap. All addresses are those of the process.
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
    Address globals;  // It lists the unit's static blocks that may point into the heap, up to a 0.
  };

  const ocaml::Release* release = nullptr;
  std::vector<Unit> units;  // They are in the order of linking.
  // The name of a value is "Main.table", and that of a submodule is empty or has no value in it.
  std::unordered_map<Address, std::string> field_names;
  std::vector<ocaml::FrameRoots> frames;  // They are sorted.
  std::vector<AddressRange> compiled_code;
  std::vector<AddressRange> variables;  // The runtime's and the Thread module's are among these.
  std::vector<Address> c_roots;         // Each is a skip list.
  // Only OCaml 4 has these three variables.
  Address state = 0;
  Address first_chunk = 0;
  Address ephemerons = 0;
  // Names the OCaml function that has this instruction, or returns nothing.
  std::function<std::string(Address)> function_at = [](Address) { return ""; };

  [[nodiscard]] bool has_domains() const { return release->state.has_domains(); }
};

class ProgramFiles {
 public:
  ProgramFiles() = default;
  ProgramFiles(const ProgramFiles&) = delete;
  ProgramFiles& operator=(const ProgramFiles&) = delete;

  // Takes a native OCaml file whose bytes from `offset` on are mapped as `code`.
  void add(Fd fd, AddressRange code, std::uint64_t offset, const WordReader& read);
  // The result refers to this object. Throws unless the files have a runtime whose layout we know.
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
