// Copies names, paths, types and type declarations from the compiler's data into a Unit.
#pragma once

#include <unordered_map>

#include "symbolizer/cmt/unit.h"
#include "symbolizer/ocaml/marshal.h"
#include "symbolizer/ocaml/typed_tree.h"

namespace ocs::cmt {

using ocaml::Value;
namespace tree = ocaml::tree;

// Returns the constructor of a value, as one of the enums of typed_tree.h.
template <typename Enum>
[[nodiscard]] Enum constructor_of(Value value) {
  return static_cast<Enum>(value.tag());
}

// Returns where a Location.t starts, as a debug record would give it.
[[nodiscard]] Position start_of(Value location);

struct BoundPattern {
  std::optional<Value> ident;  // Only a variable or an alias has an identifier.
  Value pattern;
};
// Returns the parts of a tuple's pattern or expression, without any labels.
[[nodiscard]] std::vector<Value> parts_of_tuple(Value description, tree::Layout layout);

class TypeReader {
 public:
  TypeReader(Unit& target, tree::Layout of_release);

  [[nodiscard]] Name name(std::string_view text);
  [[nodiscard]] PathId path(Value value);
  [[nodiscard]] TypeId type(Value value);
  [[nodiscard]] DeclarationId declaration(Value value);
  // Returns an item with the name and stamp of `ident`, and with the file and line of a Location.t.
  [[nodiscard]] Item item(Item::Kind kind, Value ident, std::optional<Value> location = {});

  // Returns a pattern and all those in it, with the variables in the compiler's order.
  [[nodiscard]] std::vector<BoundPattern> flatten_pattern(Value pattern);
  // Counts a piece of syntax, and throws if there are too many, as in a file with a cycle.
  void count_node();

  Unit& unit;
  const tree::Layout layout;

 private:
  [[nodiscard]] PathId reserve_path(Value value);
  [[nodiscard]] TypeId reserve_type(Value value);
  [[nodiscard]] Path read_path(Value value);
  [[nodiscard]] Type read_type(Value description);
  [[nodiscard]] Type read_row(Value row);
  void add_parts(Value types);
  [[nodiscard]] std::vector<Part> read_labels(Value labels);
  void read_constructors(Value constructors, Declaration& declaration);

  std::size_t nodes_ = 0;
  std::unordered_map<std::string_view, Name> names_;
  std::unordered_map<std::uint32_t, PathId> paths_;
  std::unordered_map<std::uint32_t, TypeId> types_;
  // Paths and types get their ids first, and are read from these lists, as they can be cyclic.
  std::vector<std::pair<PathId, Value>> unread_paths_;
  std::vector<std::pair<TypeId, Value>> unread_types_;
};

}  // namespace ocs::cmt
