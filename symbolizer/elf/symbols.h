// What a file defines: its full symbol table, or if it is stripped, the dynamic one and
// that of .gnu_debugdata.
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
  Symbols(Symbols&&) = default;  // A copy's names would point into the original.
  Symbols& operator=(Symbols&&) = default;

  // They are sorted by address, with one name for each.
  [[nodiscard]] const std::vector<Symbol>& functions() const { return functions_; }
  // The OCaml compiler's and runtime's data and labels: all others that start with "caml", and
  // Caml_state.
  [[nodiscard]] const std::vector<Symbol>& ocaml_labels() const { return ocaml_labels_; }
  [[nodiscard]] bool stripped() const { return stripped_; }

  // The function or label of that name, or null.
  [[nodiscard]] const Symbol* find(std::string_view name) const;
  // The last function that starts at or before `address`, or null.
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
