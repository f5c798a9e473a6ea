#pragma once

#include <cstdint>
#include <vector>

#include "bpf/abi/records.h"

namespace ocs {

// Expands a walk's run-length coded tokens to the address of each frame, leaf first.
inline std::vector<std::uint64_t> expand_tokens(const std::vector<std::uint64_t>& tokens) {
  std::vector<std::uint64_t> addresses;
  for (const std::uint64_t token : tokens) {
    if (ocs_token_tag(token) != OCS_TAG_REPEAT) {
      addresses.push_back(ocs_token_address(token));
      continue;
    }
    for (std::uint32_t i = 0; i < ocs_repeat_count(token); i++) {
      addresses.push_back(addresses[addresses.size() - ocs_repeat_period(token)]);
    }
  }
  return addresses;
}

}  // namespace ocs
