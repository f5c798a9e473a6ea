// Gives the marked blocks their types, which flow from the roots along fields. Only a shared block
// has its field stored, as any other gets it from its one referrer in each walk.
#pragma once

#include "heap/shared_blocks.h"
#include "heap/types/global_types.h"
#include "heap/types/shapes.h"
#include "symbolizer/model/type_coverage.h"

namespace ocs::heap {

class Typer {
 public:
  struct Typing {
    const Layout* layout;  // The layout is null for a block of no type and no known shape.
    LabelId label;
    Cursor children;
  };

  // Reads the files that the heap needs, and types the shared blocks.
  Typer(Blocks& blocks, const Marks& marks, const SharedBlocks& shared, std::span<const Root> roots,
        TypeFiles files);

  // Names each global that has no name from the program's debug information.
  void name_globals(std::span<Root> roots) const;
  [[nodiscard]] FieldId of_root(const Root& root, Word value);
  [[nodiscard]] FieldId of_frame(Address call, Word value) {
    return variables_.of_frame(call, value);
  }
  // The next two functions take a block's index among the shared ones.
  [[nodiscard]] FieldId of_shared(std::size_t index) const { return shared_fields_[index]; }
  void prefetch_shared(std::size_t index) const { prefetch(&shared_fields_[index]); }
  // Keeps `field` for a shared block if that fits it, and says more than the field that it had.
  // With `wins_ties`, it need only say as much.
  [[gnu::noinline]] Layouts::Match offer(Block shared, FieldId field, bool wins_ties = false);
  // Types a block for the snapshot, which must be done once for each.
  [[nodiscard, gnu::noinline]] Typing type_block(Block block, FieldId field);

  [[nodiscard]] const Layouts& layouts() const { return layouts_; }
  [[nodiscard]] TypeCoverage coverage() const;

 private:
  // How often the blocks below a declared field have agreed with their types.
  struct Tally {
    std::uint64_t matches = 0;
    std::uint64_t mismatches = 0;
  };

  [[nodiscard]] int rank_of(FieldId field) const;
  [[nodiscard]] Layouts::Match match(Block block, FieldId field);
  [[nodiscard]] Cursor children_of(Block block, FieldId field, const Layout* layout);
  void propagate(std::span<const Root> roots);
  void propagate_below(std::span<const Word> values, Cursor fields);
  void count(FieldId declared, Layouts::Match match);
  [[nodiscard]] bool refuse_contradicted();

  Blocks& blocks_;
  const Marks& marks_;
  const SharedBlocks& shared_;
  Units units_;
  Modules modules_{units_};
  Types types_{modules_};
  Layouts layouts_{blocks_, types_};
  Variables variables_{blocks_, units_, layouts_};
  Shapes shapes_{blocks_, marks_};
  std::unordered_map<Word, GlobalType> globals_;
  std::vector<FieldId> shared_fields_;
  std::vector<Block> retyped_;  // The shared blocks whose new type has yet to reach their children.
  std::vector<Tally> tallies_;
  std::map<std::pair<const ocaml::Container*, FieldId>, FieldId> guesses_;
  std::vector<std::uint64_t> untyped_bytes_;  // The bytes of no type, by the id of their field.
  TypeCoverage coverage_;
};

}  // namespace ocs::heap
