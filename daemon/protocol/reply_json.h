// The JSON form of the service's replies. The history stores locations in the same form, and
// --stats and `status --json` print it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "daemon/protocol/replies.h"

namespace ocs {

// Returns the reply's JSON object, which leaves out the stacks of a bucket.
[[nodiscard]] nlohmann::json encode_reply(const Reply& message);
// Decodes a reply. Returns nothing for a type from a later release, and throws if it is malformed.
[[nodiscard]] std::optional<Reply> decode_reply(const nlohmann::json& fields);

[[nodiscard]] std::string encode_location(const Location& location);
[[nodiscard]] Location decode_location(std::string_view text);

// Returns the document that schemas/stats.schema.json describes.
[[nodiscard]] nlohmann::json encode_statistics(const Statistics& statistics,
                                               std::span<const Diagnostic> diagnostics);

// The history stores a collector's state as JSON. A process without one has an empty text.
[[nodiscard]] std::string encode_collector(const CollectorState& collector);
[[nodiscard]] std::optional<CollectorState> decode_collector(std::string_view text);

}  // namespace ocs
