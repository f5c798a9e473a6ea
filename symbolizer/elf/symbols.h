// The symbols that an ELF file defines: its full symbol table or, if it is stripped, the dynamic
// one and that of .gnu_debugdata.
#pragma once

#include <iterator>
#include <optional>
#include <string_view>

#include "symbolizer/base/shared_array.h"
#include "symbolizer/elf/elf_file.h"

namespace ocs {

struct Symbol {
  std::string_view name;
  AddressRange range;
  bool global = false;
};

class Symbols {
  // An Entry is a Symbol with no pointer, so that the cache can hold it.
  struct Entry {
    AddressRange range;
    std::uint32_t name_offset;
    std::uint16_t name_size;
    std::uint16_t global;
  };

 public:
  // A sequence of symbols, for a `for` loop. A List is its own iterator.
  struct List {
    const Symbols& symbols;
    std::span<const Entry> rest;

    [[nodiscard]] List begin() const { return *this; }
    [[nodiscard]] static std::default_sentinel_t end() { return {}; }
    bool operator==(std::default_sentinel_t /*end*/) const { return rest.empty(); }
    void operator++() { rest = rest.subspan(1); }
    Symbol operator*() const { return symbols.symbol_of(rest.front()); }
  };

  Symbols() = default;
  explicit Symbols(const ElfFile& elf);

  // The function symbols are sorted by address, with one name for each address.
  [[nodiscard]] List functions() const { return {*this, functions_}; }
  // The data symbols and labels of OCaml's compiler and runtime: Caml_state, and every symbol that
  // starts with "caml" and is no function.
  [[nodiscard]] List ocaml_labels() const { return {*this, ocaml_labels_}; }
  [[nodiscard]] bool stripped() const { return stripped_; }

  // Returns the function or OCaml label called `name`.
  [[nodiscard]] std::optional<Symbol> find(std::string_view name) const;
  // Returns the last function that starts at or before `address`.
  [[nodiscard]] std::optional<Symbol> preceding(Address address) const;
  [[nodiscard]] std::size_t bytes() const;

  friend void transfer(auto& wire, Symbols& m) {
    wire(m.strings_, m.functions_, m.ocaml_labels_, m.stripped_);
  }

 private:
  struct Tables;

  [[nodiscard]] Symbol symbol_of(const Entry& entry) const {
    return {as_text(strings_).substr(entry.name_offset, entry.name_size), entry.range,
            entry.global != 0};
  }

  SharedArray<std::byte> strings_;
  SharedArray<Entry> functions_;
  SharedArray<Entry> ocaml_labels_;
  bool stripped_ = true;
};

}  // namespace ocs
