// SHA-256 for cache keys. The hash is cryptographic so that no user can forge another file's key.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nettle/sha2.h>

#include <array>
#include <cstdint>
#include <string>

namespace ocs {

class Digest {
 public:
  Digest() { sha256_init(&state_); }

  Digest& add(std::string_view bytes) {
    sha256_update(&state_, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
    return *this;
  }

  [[nodiscard]] std::string finish() {
    std::array<std::uint8_t, SHA256_DIGEST_SIZE> bytes{};
    sha256_digest(&state_, bytes.size(), bytes.data());
    return fmt::format("{:02x}", fmt::join(bytes, ""));
  }

 private:
  sha256_ctx state_{};
};

}  // namespace ocs
