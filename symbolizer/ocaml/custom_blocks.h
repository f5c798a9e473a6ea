// Recognises the custom blocks of the standard library and Zarith, and finds a Bigarray's data.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "symbolizer/ocaml/values.h"

namespace ocs::ocaml {

// A custom block's field 0 points to its struct custom_operations, whose word 0 is its identifier.
constexpr std::size_t kCustomOperations = 0;
constexpr std::size_t kOperationsIdentifier = 0;
constexpr std::size_t kOperationsFinaliser = 1;

constexpr std::string_view kBigarrayIdentifier = "_bigarr02";
constexpr std::string_view kMappedBigarrayIdentifier = "_bigarray";
constexpr std::string_view kChannelIdentifier = "_chan";

// A channel's field 1 points to its struct channel, whose word 2 points to the end of its buffer.
constexpr std::size_t kChannelStruct = 1;
constexpr std::size_t kChannelBufferEnd = 2;
// The slices of one Bigarray share a struct caml_ba_proxy, which points to the whole buffer. Only
// for a mapped file does it have the buffer's size.
constexpr std::size_t kProxyData = 1;
constexpr std::size_t kProxyMappedBytes = 2;

// Returns the type of the custom blocks with this identifier, such as "Int64" for "_j", or "".
[[nodiscard]] std::string_view custom_type_name(std::string_view identifier);

struct BigarrayData {
  // kExternal data belongs to the C code that made the Bigarray.
  enum class Source : std::uint8_t { kExternal, kMalloc, kMappedFile };
  Source source;
  Word start;
  std::uint64_t bytes;
  Word proxy;  // `proxy` is 0 unless the Bigarray is a slice, or has been sliced.
};

// Returns where the elements of the Bigarray with these fields are, or nothing if it is malformed.
[[nodiscard]] std::optional<BigarrayData> bigarray_data(std::span<const Word> fields);

}  // namespace ocs::ocaml
