// The result of a heap snapshot: a tree of what retains what. The top level has the roots and the
// sets of roots that share blocks. Each level below groups the retained blocks by field and type.
#pragma once

#include <map>

#include "heap/types/typer.h"
#include "symbolizer/model/category.h"
#include "symbolizer/model/prefix_tree.h"

namespace ocs::heap {

// The self sizes of a retainer, without those of its children.
struct Sizes {
  std::uint64_t retained = 0;  // The bytes of its blocks, and the resident bytes of its buffers.
  std::uint64_t resident = 0;
  std::uint64_t blocks = 0;

  Sizes& operator+=(const Sizes& other) {
    retained += other.retained;
    resident += other.resident;
    blocks += other.blocks;
    return *this;
  }
};

struct Retainer {
  std::uint32_t parent = UINT32_MAX;  // An earlier index in the list, or UINT32_MAX for a root.
  SourceFrame label;
  Category category = Category::kOther;
  Sizes sizes{};
};

class RetainerTree {
 public:
  enum class Id : std::uint32_t {};

  RetainerTree(Blocks& blocks, const Layouts& layouts) : blocks_(blocks), layouts_(layouts) {}

  [[nodiscard]] Id add_label(Id parent, const SourceFrame& label, Category category);
  // Adds the block's size to the tree under `parent`, and returns the retainer of its children.
  [[gnu::noinline, gnu::flatten]] Id add_block(Id parent, Block block, const Typer::Typing& typing);

  // Returns the deepest retainer that both are under. `first` may be kNone, for `second` alone.
  [[nodiscard]] Id common_ancestor(Id first, Id second) const;

  // Returns the retainer tree as a list. Retainers with a tiny share are pooled.
  [[nodiscard]] std::vector<Retainer> finish() const;

  // What the blocks added so far take of the process's resident memory.
  struct Reached {
    std::uint64_t minor_bytes = 0;
    std::uint64_t major_bytes = 0;
    // In OCaml 5, the large blocks of a domain that has ended are in no list that we can find.
    std::vector<AddressRange> unlisted_blocks;
  } reached;

 private:
  enum class Kind : std::uint8_t {
    kLabel,
    kTyped,
    kContainer,
    kBlock,
    kClosure,
    kContinuation,
    kCustom,
    kBuffer
  };
  struct Shape {
    Kind kind;
    // By `kind`, `detail` is a label's index, nothing, a container's index, a
    // block's header, a closure's code address, a continuation's call, the address of a custom
    // block's operations, or a buffer's kind.
    std::uint64_t detail = 0;
    TypeId type = TypeId::kUnknown;
    LabelId label = LabelId::kEmpty;
    bool skips_path = false;  // Some frames between this one and its parent are left out.

    auto operator<=>(const Shape&) const = default;
    [[nodiscard]] Shape pooled() const { return {kind, detail, type, LabelId::kEmpty, true}; }
  };
  struct Entry {
    Id parent;
    Shape shape;
    std::uint32_t depth;
    Sizes sizes{};
    std::uint64_t elements = 0;
  };
  struct Step {
    Id parent = kNone<Id>;
    Shape shape{};
    Id child = kNone<Id>;
  };

  [[nodiscard, gnu::noinline]] Address suspended_at(Block continuation);
  [[nodiscard]] Shape shape_of(Block block, const Typer::Typing& typing);
  [[nodiscard, gnu::noinline]] Id child(Id parent, Shape shape);
  [[nodiscard]] Sizes measure(Block block);
  [[nodiscard]] SourceFrame name_shape(Shape shape) const;
  [[nodiscard]] Retainer retainer_of(const Entry& entry, std::uint32_t parent) const;

  Blocks& blocks_;
  const Layouts& layouts_;
  Table<Id, Entry> entries_;
  std::map<std::pair<Id, Shape>, Id> children_;
  std::vector<Step> recent_steps_ = std::vector<Step>(1 << 16);
  std::unordered_map<Address, bool> own_calls_;
  std::map<std::string, std::size_t> label_indexes_;
  std::vector<std::pair<SourceFrame, Category>> labels_;
};

}  // namespace ocs::heap
