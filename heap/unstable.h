// Makes the copy of a running program usable. Its busiest blocks point into the minor heap, or to
// blocks that are newer than the copy, and one such pointer can hold most of the heap. So a first
// copy shows which blocks those are. They are then read again, with the young blocks that they
// reach. All else that they point to exists by then, and so is in a second copy.
#pragma once

#include "heap/blocks.h"

namespace ocs::heap {

// Fills as much as it can of the buffer from the running process, and returns that part.
using LiveReader = std::function<std::span<Word>(Address, std::span<Word>)>;

class UnstableBlocks {
 public:
  static constexpr std::size_t kMaxYoungWords = 8 << 20;

  // `first` is the first copy. `may_go_on` is asked now and then.
  UnstableBlocks(const Program& program, const Memory& first, LiveReader read,
                 const std::function<bool()>& may_go_on);

  // Puts the blocks into the second copy, whose buffer must have room for kMaxYoungWords more.
  // Returns the roots of the threads.
  [[nodiscard]] std::vector<Root> patch(Memory& second, Runtime& runtime) &&;

 private:
  // Calls `attempt` until it succeeds with no minor collection meanwhile.
  bool between_collections(const std::function<bool()>& attempt);
  // Makes the value point to our own copy of its block, if that is young.
  bool copy_young(Word& value);
  bool copy_block(Word& value);
  void read_stacks();
  void read_block(Address address, ocaml::Header header);
  [[nodiscard]] Word word(Address address) const;

  const Program& program_;
  const LiveReader read_;
  const Runtime runtime_;
  std::vector<Root> stacks_;
  std::vector<std::pair<Address, std::vector<Word>>> blocks_;  // Each starts with its header.
  std::vector<Word> young_;
  Word pass_ = 0;
  std::unordered_map<Address, Word> copies_;  // These are of the young blocks of this pass.
};

}  // namespace ocs::heap
