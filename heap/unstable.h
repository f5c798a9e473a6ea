// Repairs a memory copy that was taken without pausing the program. The most often mutated blocks
// point into the minor heap, or to blocks newer than the copy, and one such pointer can retain most
// of the heap. A first copy shows which blocks are unstable in this way. They are read again from
// the process, with the young blocks that they reach. Everything else that they point to exists by
// then, and so is in a second copy.
#pragma once

#include "heap/blocks.h"

namespace ocs::heap {

// A LiveReader fills as much of a buffer as it can from the running process, and returns that part.
using LiveReader = std::function<std::span<Word>(Address, std::span<Word>)>;

class UnstableBlocks {
 public:
  static constexpr std::size_t kMaxYoungWords = 8 << 20;

  // Finds the unstable blocks in the memory copy `first`, and reads them again from the process.
  // Copying young blocks stops once `may_go_on` returns false.
  UnstableBlocks(const Program& program, const Memory& first, LiveReader read,
                 const std::function<bool()>& may_go_on);

  // Writes the latest readings of the often mutated blocks into a later copy of the whole memory,
  // whose buffer must have room for kMaxYoungWords more words. Returns the roots on the threads'
  // stacks.
  [[nodiscard]] std::vector<Root> patch(Memory& second, Runtime& runtime) &&;

 private:
  // Calls `attempt` once, and returns whether it succeeded with no minor collection meanwhile.
  // Otherwise the young blocks that it copied are discarded.
  bool between_collections(const std::function<bool()>& attempt);
  // If `value` points into a minor heap, copies all the young blocks that it reaches, and redirects
  // it to the copy. Returns false if that fails.
  bool copy_young(Word& value);
  bool copy_block(Word& value);
  void read_stacks();
  void read_block(Address address, ocaml::Header header);
  [[nodiscard]] Word word(Address address) const;

  const Program& program_;
  const LiveReader read_;
  const Runtime runtime_;
  std::vector<Root> stacks_;
  // The address of each re-read block's header, and the block's words from that header on.
  std::vector<std::pair<Address, std::vector<Word>>> blocks_;
  std::vector<Word> young_;
  Word cycle_ = 0;
  // The address of our copy of each young block that was read in the current minor cycle.
  std::unordered_map<Address, Word> copies_;
};

}  // namespace ocs::heap
