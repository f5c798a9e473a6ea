// Bounds the depth of a recursion over untrusted data, which could otherwise overflow the stack.
#pragma once

#include "symbolizer/base/error.h"

namespace ocs {

constexpr unsigned kMaxNesting = 200;

// A Nesting adds one to `depth` for as long as it lives, and throws if that is too deep.
class Nesting {
 public:
  explicit Nesting(unsigned& depth) : depth_(depth) {
    if (depth_ == kMaxNesting)
      throw Error("it is nested over " + std::to_string(kMaxNesting) + " deep");
    depth_++;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { depth_--; }

 private:
  unsigned& depth_;
};

}  // namespace ocs
