// Defines libFuzzer's entry points. The variable FUZZ_TARGET names the decoder to fuzz, whose seed
// input is written to its corpus folder.
#include <fstream>

#include "tests/fuzz/decoders.h"
#include "tests/fuzz/heap.h"
#include "tests/fuzz/types.h"

namespace ocs::fuzz {
namespace {

void read_frame_tables(std::string_view text) {
  for (const auto* format : {&ocaml::kFormat406, &ocaml::kFormat411, &ocaml::kFormat52}) {
    try {
      read_frame_table(std::as_bytes(std::span(text)), *format);
    } catch (const Error&) {
      continue;
    }
  }
}

Decoder choose_decoder() {
  const char* variable = std::getenv("FUZZ_TARGET");
  const std::string name = variable == nullptr ? "" : variable;
  std::vector<Decoder> all = decoders();
  all.push_back({"frame_table", "", read_frame_tables});
  all.push_back(
      {"elf", "", [](std::string_view text) { read_elf(std::as_bytes(std::span(text))); }});
  all.push_back({"heap", "", [](std::string_view text) {
                   read_heap(std::as_bytes(std::span(text)), text.size() % 2 == 0 ? "4.13" : "5.3",
                             text.ends_with('r'));
                 }});
  all.push_back(
      {"core", "", [](std::string_view text) { read_core(std::as_bytes(std::span(text))); }});
  all.push_back({"malloc", "", [](std::string_view text) {
                   read_malloc_chunks(std::as_bytes(std::span(text)));
                 }});
  all.push_back(
      {"cmt", "", [](std::string_view text) { read_types(std::as_bytes(std::span(text))); }});
  const auto found = std::ranges::find(all, name, &Decoder::name);
  if (found == all.end()) throw Error("there is no target named " + name);
  std::ofstream(name + "/seed") << found->seed;
  return *found;
}

const Decoder* chosen = nullptr;

}  // namespace
}  // namespace ocs::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  static const ocs::fuzz::Decoder decoder = ocs::fuzz::choose_decoder();
  ocs::fuzz::chosen = &decoder;
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) try {
  ocs::fuzz::chosen->read({data, size});
  return 0;
} catch (const ocs::Error&) {
  return 0;
}
