// Numbers the blocks that have several referrers, so that tables of them can be dense.
#pragma once

#include <bit>

#include "heap/marks.h"

namespace ocs::heap {

class SharedBlocks {
 public:
  explicit SharedBlocks(const Marks& marks) : bits_(marks.shared().bits()) {
    ranks_.reserve(bits_.size());
    for (const std::uint64_t word : bits_) {
      for (std::uint64_t rest = word; rest != 0; rest &= rest - 1)
        all_.push_back(Block{64 * ranks_.size() + static_cast<unsigned>(std::countr_zero(rest))});
      if (all_.size() >= INT32_MAX / 2) throw Error("it has too many shared blocks");
      ranks_.push_back(static_cast<std::uint32_t>(all_.size()));
    }
  }

  // Returns the shared blocks, by address.
  [[nodiscard]] const std::vector<Block>& all() const { return all_; }
  // Returns a shared block's index in `all()`.
  [[nodiscard]] std::uint32_t index(Block block) const {
    const std::uint64_t bit = Blocks::index(block);
    return ranks_[bit / 64] -
           static_cast<std::uint32_t>(std::popcount(bits_[bit / 64] >> bit % 64));
  }
  // Prefetches what a walk will ask about the first few children of a block.
  void prefetch_children(Blocks& blocks, Block block) const {
    for_first_children(blocks, block, [&](Block child) {
      prefetch(&bits_[Blocks::index(child) / 64]);
      prefetch(&ranks_[Blocks::index(child) / 64]);
    });
  }
  // Calls `visit` on the first few children of a block, without the cache miss of reading them.
  static void for_first_children(Blocks& blocks, Block block, const auto& visit) {
    constexpr std::size_t kFewChildren = 8;
    if (blocks.header(block).tag() >= ocaml::kAbstractTag) return;
    for (const Word value :
         blocks.fields(block).first(std::min(kFewChildren, blocks.fields(block).size()))) {
      if (const auto child = ocaml::is_pointer(value) ? blocks.locate(value) : std::nullopt)
        visit(*child);
    }
  }

 private:
  const std::vector<std::uint64_t>& bits_;
  std::vector<std::uint32_t>
      ranks_;  // The number of shared blocks up to the end of each word of bits.
  std::vector<Block> all_;
};

}  // namespace ocs::heap
