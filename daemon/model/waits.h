// Says what each wait is for, by what the kernel saw and by the names on its stack.
#pragma once

#include "symbolizer/model/profile.h"

namespace ocs {

// Ends the stack of each wait with a frame that has its kind as a category.
class WaitKinds {
 public:
  explicit WaitKinds(Profile& profile);

  [[nodiscard]] Category kind_of(const Sample& wait) const;
  [[nodiscard]] StackId add_frame(StackId stack, Category kind);
  // This takes no stack that add_frame has made.
  [[nodiscard]] bool has_ocaml(StackId stack) const { return contexts_[stack].has_ocaml; }

 private:
  struct Context {
    bool has_ocaml = false;
    bool in_event_loop = false;
    Category futex = Category::kMutex;  // A wait on a futex has this kind here.
  };

  Profile& profile_;
  Table<StackId, Context> contexts_;
  std::array<FrameId, kCategoryNames.size()> frames_{};
};

}  // namespace ocs
