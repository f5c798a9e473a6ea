// Builds a Program from the executable and libraries that a process has mapped.
#pragma once

#include <list>

#include "heap/program.h"
#include "symbolizer/binary/namer.h"
#include "symbolizer/elf/debug_info.h"
#include "symbolizer/ocaml/function_roles.h"
#include "symbolizer/ocaml/mangling.h"

namespace ocs::heap {

class ProgramFiles {
 public:
  ProgramFiles();
  ProgramFiles(const ProgramFiles&) = delete;
  ProgramFiles& operator=(const ProgramFiles&) = delete;

  // Adds a file that the process has mapped at `code`, from file offset `offset`, and returns what
  // it is. A file that is no ELF file is left out.
  ocaml::Kind add(Fd fd, Program::File facts, AddressRange code, std::uint64_t offset,
                  const WordReader& read);
  // Returns a Program that is valid while this object lives. Throws unless the files contain an
  // OCaml runtime whose layout we know.
  [[nodiscard]] const Program& program();

 private:
  struct File {
    Fd fd;
    Binary binary;
    Address bias;
    Namer namer{};
    ocaml::Units units{};
    std::unique_ptr<LineTables> lines{};
    std::optional<std::vector<ocaml::FunctionRole>> roles{};
  };

  void add_ocaml(File& file, const WordReader& read);
  void add_units(File& file, const WordReader& read);
  void add_digests(const File& file);
  void add_stubs(const File& file);
  void add_runtime(const File& file);
  // Returns the file whose code has `address`, with the bounds of its functions loaded, or null.
  [[nodiscard]] File* file_of_code(Address address);
  [[nodiscard]] std::vector<SourceFrame> frames_at(Address address,
                                                   std::uint32_t detail = OCS_NO_DETAIL);
  [[nodiscard]] ocs_function_role role_at(Address address);
  [[nodiscard]] Program::Function function_around(Address address);
  [[nodiscard]] std::vector<Program::Call> calls_in(AddressRange code) const;
  [[nodiscard]] std::string constant_at(Address address) const;
  [[nodiscard]] std::vector<Address> references_of(Address function);

  std::list<File> files_;
  std::string version_;
  Program program_;
};

}  // namespace ocs::heap
