#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ocs::ocaml;
  for (const Format* format : {&kFormat406, &kFormat411, &kFormat52}) {
    try {
      ocs::fuzz::read_frame_table(std::as_bytes(std::span(data, size)), *format);
    } catch (const ocs::Error&) {
      continue;
    }
  }
  return 0;
}
