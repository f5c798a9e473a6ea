// The symbols that an ELF file defines: its full symbol table or, if it is stripped, the dynamic
// one and that of .gnu_debugdata.
#pragma once

#include <string_view>
#include <vector>

#include "symbolizer/elf/elf_file.h"

namespace ocs {

struct Symbol {
  std::string_view name;
  AddressRange range;
  bool global = false;
};

class Symbols {
 public:
  Symbols() = default;
  explicit Symbols(const ElfFile& elf);
  // `Symbols` is move-only, as a copy's names would point into the original's string tables.
  Symbols(Symbols&&) = default;
  Symbols& operator=(Symbols&&) = default;

  // The function symbols are sorted by address, with one name for each address.
  [[nodiscard]] const std::vector<Symbol>& functions() const { return functions_; }
  // The data symbols and labels of OCaml's compiler and runtime: Caml_state, and every symbol that
  // starts with "caml" and is no function.
  [[nodiscard]] const std::vector<Symbol>& ocaml_labels() const { return ocaml_labels_; }
  [[nodiscard]] bool stripped() const { return stripped_; }

  // Returns the function or OCaml label called `name`, or null.
  [[nodiscard]] const Symbol* find(std::string_view name) const;
  // Returns the last function that starts at or before `address`, or null.
  [[nodiscard]] const Symbol* preceding(Address address) const;
  [[nodiscard]] std::size_t bytes() const;

 private:
  void add_table(const ElfFile& elf, const Section* table);

  std::vector<std::vector<std::byte>> strings_;
  std::vector<Symbol> functions_;
  std::vector<Symbol> ocaml_labels_;
  bool stripped_ = true;
};

}  // namespace ocs
