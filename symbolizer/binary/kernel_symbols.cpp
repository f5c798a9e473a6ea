#include "symbolizer/binary/kernel_symbols.h"

#include <algorithm>
#include <charconv>

namespace ocs {

KernelSymbols::KernelSymbols(std::istream& kallsyms) {
  constexpr std::size_t kType = 17;
  constexpr std::size_t kName = 19;
  for (std::string line; std::getline(kallsyms, line);) {
    if (line.size() <= kName ||
        std::string_view("tTwW").find(line[kType]) == std::string_view::npos)
      continue;
    std::uint64_t address = 0;
    std::from_chars(line.data(), &line[kType], address, 16);
    const std::string_view name = std::string_view(line).substr(kName, line.find('\t') - kName);
    // Half of all symbols mark the padding before a function.
    if (address == 0 || name.starts_with("__pfx_")) continue;
    entries_.push_back({address, static_cast<std::uint32_t>(names_.size()),
                        static_cast<std::uint32_t>(name.size())});
    names_ += name;
  }
  entries_.shrink_to_fit();
  names_.shrink_to_fit();
  if (!std::ranges::is_sorted(entries_, {}, &Entry::address))
    std::ranges::stable_sort(entries_, {}, &Entry::address);
}

std::string_view KernelSymbols::name(std::uint64_t address) const {
  // The list has no sizes. Nothing this far from a symbol is part of it.
  constexpr std::uint64_t kMaxFunctionBytes = 128 << 10;
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::address);
  if (after == entries_.begin() || address - std::prev(after)->address > kMaxFunctionBytes)
    return {};
  return std::string_view(names_).substr(std::prev(after)->name, std::prev(after)->length);
}

}  // namespace ocs
