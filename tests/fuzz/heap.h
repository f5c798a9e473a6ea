// Treats arbitrary bytes as a process's memory or as a core file, and runs their readers on them.
#pragma once

#include "daemon/snapshot/retainer_batch.h"
#include "heap/census.h"
#include "heap/collections.h"
#include "heap/core_file.h"
#include "symbolizer/ocaml/version.h"

namespace ocs::fuzz {

constexpr Address kHeapStart = 0x10000;
constexpr Address kCalls = 0x1000;

// Expands each two bytes of fuzz input to a word that the heap analysis is likely to act on: a
// pointer, a block header, a size or a return address.
inline std::vector<heap::Word> expand_words(Bytes bytes) {
  std::vector<heap::Word> words;
  for (ByteReader reader(bytes); reader.remaining() >= 2;) {
    const heap::Word code = reader.read<std::uint16_t>();
    const heap::Word rest = code / 8;
    const heap::Word pointer = kHeapStart + 8 * (rest % (bytes.size() / 2));
    const std::array<heap::Word, 8> kinds = {pointer,  pointer,           pointer,     rest,
                                             8 * rest, kCalls + rest % 3, pointer + 1, rest << 51};
    words.push_back(kinds.at(code % 8));
  }
  return words;
}

// Returns a memory copy in which `words` are one anonymous mapping, and kCalls is in a file.
inline heap::Memory memory_of(std::vector<heap::Word>& words) {
  words.resize((words.size() + 511) / 512 * 512);
  const AddressRange range{kHeapStart, kHeapStart + 8 * words.size()};
  using enum heap::MappedRange::Kind;
  return {words,
          {{range, 0, true}},
          {{{kCalls, 2 * kCalls}, kFile}, {range, kAnonymous}},
          {{range, true}}};
}

// Analyses `bytes` as the heap of that OCaml version, and returns how many blocks were reached.
inline std::uint64_t read_heap(Bytes bytes, std::string_view version, bool is_running) {
  std::vector<heap::Word> words = expand_words(bytes);
  if (words.size() < 32 || words.size() > 1 << 20) throw Error("it is no heap");
  heap::Memory memory = memory_of(words);
  const AddressRange range = memory.regions[0].range;
  if (is_running)
    std::memcpy(&memory.threads.emplace_back().registers, words.data(), sizeof(ocs_registers));

  static constexpr std::array<std::uint16_t, 3> kLive = {0, 8, 3};
  const Bytes live = std::as_bytes(std::span(kLive));
  const heap::Program program{
      .release = ocaml::release_of(version),
      .units = {{"Lwt", kHeapStart + 64}},
      .files = {{}},
      .definitions = {{kHeapStart + 80, {{"A.x"}}}, {kHeapStart + 88, {{"A.B"}}}},
      .frames = {{kCalls, 0, {}}, {kCalls + 1, 16, live}, {kCalls + 2, 32, live}},
      .safe_points = {.compiled_code = {{kCalls + 1, kCalls + 3}}},
      .compaction = {},
      .variables = {{kHeapStart, kHeapStart + 64}},
      .c_roots = {kHeapStart + 24},
      .roots_hook = kHeapStart + 48,
      .state = kHeapStart,
      .first_chunk = kHeapStart + 8,
      .ephemerons = kHeapStart + 16,
      .constant_at = [](Address address) {
        return std::array{"_bigarr02", "_chan", "other"}.at(address / 8 % 3);
      }};
  const AddressRange young{kHeapStart, kHeapStart + range.size() / 4};
  heap::Runtime runtime{{{memory(kHeapStart), {memory(kHeapStart + 32)}}},
                        {range},
                        {young},
                        {{young.end, range.end}},
                        {},
                        {memory(kHeapStart + 16)}};
  // `find_runtime` rejects most random inputs, so half of them use a made-up runtime instead.
  if (words[5] % 2 == 1) runtime = find_runtime(program, memory);
  finish_promotion(program, runtime, memory);
  const std::array sampled = {SampledBlock{1, words[6]}, SampledBlock{2, words[7] - 8, 5}};
  const Census census = take_census(program, memory, runtime, sampled);
  for (const Census::Binding& binding : census.bindings) {
    if (binding.root != Census::Binding::kUnreached && binding.root >= census.roots.size())
      std::abort();
  }
  heap::MarkedHeap marked(program, memory, runtime);
  std::ignore = marked.tasks();
  return result_of(marked.analyse({}), {}).summary.blocks;
}

// Takes `bytes` as they are for a process's memory, and returns its malloc chunks.
inline std::vector<heap::MallocChunk> read_malloc_chunks(Bytes bytes) {
  std::vector<heap::Word> words(bytes.size() / 8);
  if (words.empty()) return {};
  std::ranges::copy(bytes.first(8 * words.size()),
                    std::as_writable_bytes(std::span(words)).begin());
  heap::Memory memory = memory_of(words);
  // An arena is known by its alignment.
  constexpr Address kArenaStart = 64 << 20;
  const AddressRange range{kArenaStart, kArenaStart + 8 * words.size()};
  memory.regions[0].range = memory.mappings[1].range = memory.used_pages[0].range = range;
  std::vector<heap::MallocChunk> chunks = heap::MallocChunks(memory, heap::Residency(memory)).all();
  Address end = range.start;
  for (const heap::MallocChunk& chunk : chunks) {
    if (chunk.range.start < std::exchange(end, chunk.range.end) || chunk.range.start >= end ||
        end > range.end)
      std::abort();
  }
  return chunks;
}

inline heap::CoreFile read_core(Bytes bytes) {
  const auto read = [&](std::uint64_t offset, std::size_t size) {
    const Bytes rest = bytes.subspan(std::min<std::size_t>(offset, bytes.size()));
    return std::vector(rest.begin(),
                       rest.begin() + static_cast<std::ptrdiff_t>(std::min(size, rest.size())));
  };
  heap::CoreFile core = heap::parse_core_file(read, bytes.size());
  Address end = 0;
  for (const heap::MappedRange& mapping : core.mappings) {
    if (mapping.range.start < std::exchange(end, mapping.range.end) || mapping.range.start >= end)
      std::abort();
  }
  for (const auto& [range, offset] : core.segments) {
    if (offset > bytes.size() || range.size() > bytes.size() - offset) std::abort();
  }
  return core;
}

}  // namespace ocs::fuzz
