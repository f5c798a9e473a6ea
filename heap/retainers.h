// The result of a heap snapshot: a tree of what retains what. The top level has the roots and the
// sets of roots that share blocks. Each level below groups the retained blocks by kind.
#pragma once

#include <map>

#include "heap/blocks.h"
#include "symbolizer/model/category.h"
#include "symbolizer/model/prefix_tree.h"

namespace ocs::heap {

struct Retainer {
  std::uint32_t parent = UINT32_MAX;  // An earlier index in the list, or UINT32_MAX for a root.
  std::string name;
  Category category = Category::kOther;
  std::uint64_t bytes = 0;  // The retainer's self size, without that of its children.
};

// A ConstantReader returns the C string at an address in one of the program's files, or "".
using ConstantReader = std::function<std::string(Address)>;

class RetainerTree {
 public:
  enum class Id : std::uint32_t {};

  RetainerTree(const Program& program, Blocks& blocks, WordReader read,
               ConstantReader read_constant)
      : program_(program),
        blocks_(blocks),
        read_(std::move(read)),
        read_constant_(std::move(read_constant)) {}

  [[nodiscard]] Id add_label(Id parent, const std::string& name, Category category);
  // Adds the block's size to the tree under `parent`, and returns the retainer of its children.
  Id add_block(Id parent, Block block);

  // Returns the retainer tree as a list. A retainer with a tiny share is merged into its parent.
  [[nodiscard]] std::vector<Retainer> finish() const;
  // Returns the bytes that the Bigarrays added so far have allocated outside the OCaml heap.
  [[nodiscard]] std::uint64_t bigarray_bytes() const;

 private:
  enum class Kind : std::uint8_t { kLabel, kList, kBlock, kClosure, kCustom };
  struct Shape {
    Kind kind;
    // By `kind`, `detail` is a label's index, a block's header, a closure's code address, or the
    // address of a custom block's operations.
    std::uint64_t detail = 0;

    auto operator<=>(const Shape&) const = default;
  };
  struct Entry {
    Id parent;
    Shape shape;
    std::uint32_t depth;
    std::uint64_t bytes = 0;
  };
  struct Step {
    Id parent = kNone<Id>;
    Shape shape{};
    Id child = kNone<Id>;
  };

  [[nodiscard]] bool is_list(Id parent, Block block) const;
  [[nodiscard]] Shape shape_of(Id parent, Block block) const;
  [[nodiscard]] Id child(Id parent, Shape shape);
  [[nodiscard]] const std::string& identifier(Address operations);
  void note_bigarray(Block block);
  [[nodiscard]] std::string name_of(Shape shape) const;

  const Program& program_;
  Blocks& blocks_;
  WordReader read_;
  ConstantReader read_constant_;
  Table<Id, Entry> entries_;
  std::map<std::pair<Id, Shape>, Id> children_;
  std::vector<Step> recent_steps_ = std::vector<Step>(1 << 16);
  std::map<std::string, std::size_t> label_indexes_;
  std::vector<std::pair<std::string, Category>> labels_;
  std::unordered_map<Address, std::string> identifiers_;
  // The size of each Bigarray's data, keyed so that the slices of one array count once.
  std::unordered_map<Address, std::uint64_t> bigarrays_;
};

}  // namespace ocs::heap
