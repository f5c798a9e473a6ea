// Copies the private memory of a ProcessImage into a buffer, which it owns and reuses.
#pragma once

#include "daemon/linux/clock.h"
#include "daemon/linux/memory_map.h"
#include "daemon/snapshot/helper_thread.h"
#include "heap/memory.h"

namespace ocs {

class Copier {
 public:
  explicit Copier(HelperThread& helper) : helper_(helper) {}

  // Returns how long a copy should take, and unless that is over `longest`, faults in its buffer.
  Time prepare(const heap::ProcessImage& image, Time longest);
  // Faults in the first `words` of the buffer, for as long as `is_idle`.
  void prepare_while(std::size_t words, const std::function<bool()>& is_idle);
  // Copies the image, overwriting the previous copy.
  [[nodiscard]] heap::Memory copy(const heap::ProcessImage& image);

 private:
  heap::Memory lay_out(const heap::ProcessImage& image);
  std::span<heap::Word> reserve(std::size_t words);

  HelperThread& helper_;
  MemoryMap buffer_;
};

}  // namespace ocs
