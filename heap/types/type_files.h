// How heap analysis asks for the compiler's files, which only the user's own process may open.
#pragma once

#include <functional>
#include <optional>

#include "symbolizer/cmt/files.h"

namespace ocs::heap {

// The files of one name in one directory. A file that is not there is empty.
struct UnitFiles {
  std::string stem;      // The stem is their path without its extension.
  bool is_near = false;  // They are with the program, and so are meant to be of its build.
  std::string cmx_digest{};
  std::vector<std::byte> cmi{};
  std::vector<std::byte> cmt{};
  std::uint64_t cmt_unix_ns = 0;
  bool is_too_large = false;
};

// The times of the oldest copies of a .cmt file's source, of those that have the text from which it
// was compiled, and of those that have another.
struct SourceTimes {
  std::optional<std::uint64_t> same_unix_ns;
  std::optional<std::uint64_t> other_unix_ns;
};

struct TypeFiles {
  // `find` returns the unit's files number `index`, likeliest first. `load_path` has more
  // directories to look in from now on.
  std::function<std::optional<UnitFiles>(const std::string& unit, std::uint32_t index,
                                         const std::vector<std::string>& load_path)>
      find = [](auto&&...) { return std::nullopt; };
  // `find_source` is for the .cmt file that `find` returned last.
  std::function<SourceTimes(const cmt::Implementation&)> find_source = [](auto&&) {
    return SourceTimes();
  };
};

}  // namespace ocs::heap
