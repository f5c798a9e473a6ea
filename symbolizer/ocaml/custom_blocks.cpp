#include "symbolizer/ocaml/custom_blocks.h"

#include <array>
#include <functional>
#include <map>
#include <numeric>

namespace ocs::ocaml {

std::string_view custom_type_name(std::string_view identifier) {
  const std::map<std::string_view, std::string_view> known = {
      {"_i", "Int32"},
      {"_j", "Int64"},
      {"_n", "Nativeint"},
      {kBigarrayIdentifier, "Bigarray"},
      {kMappedBigarrayIdentifier, "Bigarray"},
      {kChannelIdentifier, "channel"},
      {"_z", "Z.t"},
      {"_mutex", "Mutex"},
      {"_condition", "Condition"}};
  return known.contains(identifier) ? known.at(identifier) : "";
}

std::optional<BigarrayData> bigarray_data(std::span<const Word> fields) {
  // A Bigarray's struct caml_ba_array follows its operations. Slices of one array share a proxy.
  constexpr std::size_t kData = 1;
  constexpr std::size_t kDimensionCount = 2;
  constexpr std::size_t kFlags = 3;
  constexpr std::size_t kProxy = 4;
  constexpr std::size_t kDimensions = 5;
  constexpr Word kKindMask = 0xff;
  constexpr Word kManaged = 0x200;
  constexpr Word kMapped = 0x400;
  // The size of a Bigarray's elements, in the order of enum caml_ba_kind.
  constexpr std::array<std::uint64_t, 14> kElementBytes = {4, 8, 1, 1, 2,  2, 4,
                                                           8, 8, 8, 8, 16, 1, 2};
  if (fields.size() < kDimensions || fields[kDimensionCount] > fields.size() - kDimensions ||
      (fields[kFlags] & kKindMask) >= kElementBytes.size())
    return std::nullopt;
  const std::span<const Word> dimensions = fields.subspan(kDimensions, fields[kDimensionCount]);
  using enum BigarrayData::Source;
  const Word flags = fields[kFlags];
  return BigarrayData{(flags & kMapped) != 0    ? kMappedFile
                      : (flags & kManaged) != 0 ? kMalloc
                                                : kExternal,
                      fields[kData],
                      std::accumulate(dimensions.begin(), dimensions.end(),
                                      kElementBytes.at(flags & kKindMask), std::multiplies()),
                      fields[kProxy]};
}

}  // namespace ocs::ocaml
