// All that a session knows about code: the files, their tables in the pool, and their names.
#pragma once

#include "daemon/code/frame_names.h"

namespace ocs {

struct Code {
  // `stacks` are those whose frames will need names.
  Code(const Settings& settings, std::span<std::uint32_t> words, PoolMemory& memory,
       const RawStacks& stacks, FrameNames::KernelNamer name_kernel)
      : pool(words, &memory),
        loader(settings.parser_timeout),
        names(stacks, loader, settings, std::move(name_kernel)),
        files(pool, loader, settings.serves_others(),
              [this](const CodeFile& file) { names.request(file, true); }) {}

  // Starts to name the frames that have been sampled since the last call.
  void request_names() {
    files.for_each([&](const CodeFile& file) { names.request(file, false); });
  }

  Pool pool;
  Loader loader;
  FrameNames names;
  Files files;
};

}  // namespace ocs
