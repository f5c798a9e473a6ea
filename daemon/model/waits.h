// Classifies each off-CPU wait, by the cause that the kernel saw and the functions on its stack.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs {

// Finds the kind of each wait, and adds a leaf frame that names the kind to the wait's stack.
class WaitKinds {
 public:
  explicit WaitKinds(Profile& profile);

  [[nodiscard]] Category kind_of(const Sample& wait) const;
  [[nodiscard]] StackId add_frame(StackId stack, Category kind);
  // Returns whether a stack has an OCaml frame. `stack` must not be a result of add_frame().
  [[nodiscard]] bool has_ocaml(StackId stack) const { return contexts_[stack].has_ocaml; }

 private:
  struct Context {
    bool has_ocaml = false;
    bool is_idle = false;               // A sleep or a poll under this stack is a wait for work.
    Category futex = Category::kMutex;  // The kind of a futex wait under this stack.
    bool is_pool_loop = false;          // The innermost frame is the main loop of a pool's worker.
  };

  Profile& profile_;
  Table<StackId, Context> contexts_;
  std::array<FrameId, kCategoryNames.size()> frames_{};
};

}  // namespace ocs
