// Recognises the standard containers and Lwt's promises among blocks that have no type.
#pragma once

#include "heap/marks.h"
#include "symbolizer/ocaml/containers.h"

namespace ocs::heap {

class Shapes {
 public:
  Shapes(Blocks& blocks, const Marks& marks);

  // Returns the container whose outer block this is, by its invariants, or null.
  [[nodiscard]] const ocaml::Container* recognise(Block block);

 private:
  using Fields = std::span<const Word>;
  struct Chain {
    std::uint64_t length = 0;  // The length stops at a cell whose end was already known.
    Word last = 0;
    bool ends_in_nil = false;
  };

  // Returns the fields of a block with this tag and size, in the heap or static, or none.
  [[nodiscard]] Fields block_at(Word value, std::uint8_t tag, std::size_t size);
  [[nodiscard]] std::optional<ocaml::Header> header_at(Word value) const;
  [[nodiscard]] Chain follow_chain(Word first, bool remembers);
  [[nodiscard]] const ocaml::Container* recognise_chain(Fields pair);
  [[nodiscard]] const ocaml::Container* recognise_table(Fields record);
  [[nodiscard]] bool is_tree(Fields node, std::size_t right);
  [[nodiscard]] bool is_queue(Word count, Word first, Word last);
  [[nodiscard]] bool is_promise(Fields record);

  Blocks& blocks_;
  const Marks& marks_;
  const bool has_lwt_;
  // Shared tails are followed only once. These sets have the shared cells whose ends are known.
  BlockSet followed_;
  BlockSet in_list_;
  std::uint64_t
      budget_;  // The other searches stop once they have read the heap several times over.
};

}  // namespace ocs::heap
