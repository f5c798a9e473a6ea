#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    ocs::fuzz::read_elf(std::as_bytes(std::span(data, size)));
  } catch (const ocs::Error&) {
    return 0;
  }
  return 0;
}
