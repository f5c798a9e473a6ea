// Treats arbitrary bytes as a process's memory, and runs the whole heap analysis on them.
#pragma once

#include "daemon/snapshot/retainer_batch.h"
#include "heap/unstable.h"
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

// Analyses `bytes` as the heap of that OCaml version, and returns how many blocks were reached.
inline std::uint64_t read_heap(Bytes bytes, std::string_view version, bool is_running) {
  std::vector<heap::Word> words = expand_words(bytes);
  const AddressRange range{kHeapStart, kHeapStart + 8 * words.size()};
  const std::vector<heap::Word> process = words;
  static std::vector<heap::Word> buffer(heap::UnstableBlocks::kMaxYoungWords + (1 << 20));
  if (words.size() < 16 || words.size() > 1 << 20) throw Error("it is no heap");
  std::ranges::copy(words, buffer.begin());
  heap::Memory memory{std::span(buffer).first(words.size()), {{range, 0, true}}, {range}};

  static constexpr std::array<std::uint16_t, 3> kLive = {0, 8, 3};
  const Bytes live = std::as_bytes(std::span(kLive));
  const heap::Program program{
      .release = ocaml::release_of(version),
      .units = {{"A", kHeapStart + 64}},
      .field_names = {{kHeapStart + 80, "A.x"}, {kHeapStart + 88, "A.B"}},
      .frames = {{kCalls, 0, {}}, {kCalls + 1, 16, live}, {kCalls + 2, 32, live}},
      .compiled_code = {},
      .variables = {{kHeapStart, kHeapStart + 64}},
      .c_roots = {kHeapStart + 24},
      .state = kHeapStart,
      .first_chunk = kHeapStart + 8,
      .ephemerons = kHeapStart + 16};
  heap::Runtime runtime{
      {{memory(kHeapStart), {memory(kHeapStart + 32)}}}, {range}, {}, 0, {memory(kHeapStart + 16)}};
  // `find_runtime` rejects most random inputs, so half of them use a made-up runtime instead.
  if (words[5] % 2 == 1) runtime = find_runtime(program, memory, std::cref(memory));
  ocs_registers registers{};
  std::memcpy(&registers, words.data(), sizeof registers.general);
  std::vector<heap::Root> stacks = heap::StackReader(program, std::cref(memory), 4 * words.size())
                                       .threads(runtime, {&registers, 1});
  if (is_running) {
    const auto read = [&](Address address, std::span<heap::Word> target) {
      const auto rest = std::span(process).subspan(
          range.contains(address) ? (address - kHeapStart) / 8 : process.size());
      target = target.first(std::min(target.size(), rest.size()));
      std::ranges::copy(rest.first(target.size()), target.begin());
      return target;
    };
    int attempts = 0;
    stacks = heap::UnstableBlocks(program, memory, read, [&] {
               return attempts++ < 50;
             }).patch(memory, runtime);
  }
  heap::Blocks blocks(program, runtime, memory, !is_running);
  const heap::HeapSnapshot snapshot =
      analyse(program, runtime, blocks, std::move(stacks), std::cref(memory),
              [](Address) { return "_bigarr02"; });
  std::ignore = batch_of_retainers(snapshot.retainers, {});
  return snapshot.blocks;
}

}  // namespace ocs::fuzz
