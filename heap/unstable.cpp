#include "heap/unstable.h"

#include <array>

#include "heap/graph.h"

namespace ocs::heap {
namespace {

// Our copies of young blocks get made-up addresses from here on, above any that a process can map.
constexpr Address kYoungCopies = Address{1} << 60;
constexpr int kMaxAttempts = 1000;
// The first read of a young block takes this many words, so a small block needs no second read.
constexpr std::size_t kFirstReadWords = 8;

}  // namespace

Word UnstableBlocks::word(Address address) const {
  Word value = 0;
  return read_(address, {&value, 1}).empty() ? 0 : value;
}

bool UnstableBlocks::copy_block(Word& value) {
  if (!ocaml::is_pointer(value) || find_containing(runtime_.minor_heaps, value - 8) == nullptr)
    return true;
  std::array<Word, ocaml::kMaxYoungSize + 1> words{};
  Address start = value;
  read_(start - 8, std::span(words).first(kFirstReadWords));
  if (ocaml::Header{words[0]}.tag() == ocaml::kInfixTag)
    read_((start -= 8 * ocaml::Header{words[0]}.size()) - 8,
          std::span(words).first(kFirstReadWords));
  const ocaml::Header header{words[0]};
  // A minor collection zeroes the headers of the blocks that it moves, so give up on such a block.
  if (header.size() == 0 || header.size() > ocaml::kMaxYoungSize) return false;
  if (!copies_.contains(start)) {
    if (young_.size() + words.size() > kMaxYoungWords) return false;
    const std::span block = std::span(words).first(header.size() + 1);
    if (block.size() > kFirstReadWords) read_(start - 8, block);
    block[0] = header.bits;
    copies_[start] = kYoungCopies + 8 * (young_.size() + 1);
    young_.insert(young_.end(), block.begin(), block.end());
  }
  value += copies_[start] - start;
  return true;
}

bool UnstableBlocks::copy_young(Word& value) {
  std::size_t next = young_.size();
  if (!copy_block(value)) return false;
  for (std::size_t count = 1; next < young_.size(); count++) {
    if (count % 64 == 0 &&
        read_minor_cycle(program_, runtime_, [&](Address a) { return word(a); }) != cycle_)
      return false;
    const ocaml::Header header{young_[next]};
    for (std::size_t i = 1; header.tag() < ocaml::kAbstractTag && i <= header.size(); i++) {
      Word field = young_[next + i];
      if (!copy_block(field)) return false;
      young_[next + i] = field;
    }
    next += header.size() + 1;
  }
  return true;
}

bool UnstableBlocks::between_collections(const std::function<bool()>& attempt) {
  const auto cycle = [&] {
    return read_minor_cycle(program_, runtime_, [&](Address a) { return word(a); });
  };
  const std::size_t size = young_.size();
  if (const Word current = cycle(); std::exchange(cycle_, current) != current) copies_ = {};
  if (attempt() && cycle() == cycle_) return true;
  if (young_.size() != size) copies_ = {};
  young_.resize(size);
  return false;
}

void UnstableBlocks::read_stacks() {
  constexpr std::uint64_t kStackBudget = 1 << 28;
  using Page = std::array<Word, OCS_PAGE_SIZE / 8>;
  std::unordered_map<Address, Page> pages;
  const auto read = [&](Address address) {
    const auto [page, added] = pages.try_emplace(address - address % OCS_PAGE_SIZE);
    if (added) read_(page->first, page->second);
    return page->second.at(address % OCS_PAGE_SIZE / 8);
  };
  stacks_ = StackReader(program_, read, kStackBudget).threads(runtime_, {});
}

void UnstableBlocks::read_block(Address address, ocaml::Header header) {
  std::vector<Word> words(header.size() + 1);
  if (read_(address - 8, words).size() == words.size() &&
      ocaml::Header{words[0]}.size() == header.size())
    blocks_.emplace_back(address - 8, std::move(words));
}

UnstableBlocks::UnstableBlocks(const Program& program, const Memory& first, LiveReader read,
                               const std::function<bool()>& may_go_on)
    : program_(program),
      read_(std::move(read)),
      runtime_(find_runtime(program, first, [this](Address a) { return word(a); })) {
  Blocks blocks(program, runtime_, first, false);
  Marks marks(blocks);
  read_stacks();
  for (Root& root : find_globals(program, runtime_, first)) marks.add(root);
  for (Root& root : stacks_) marks.add(root);
  std::ranges::sort(marks.unstable);
  marks.unstable.erase(std::unique(marks.unstable.begin(), marks.unstable.end()),
                       marks.unstable.end());

  const auto persist = [&](const std::function<bool()>& attempt) {
    for (int i = 0; i < kMaxAttempts && may_go_on() && !between_collections(attempt); i++) continue;
  };
  const auto is_young = [&](Word value) {
    return find_containing(runtime_.minor_heaps, value - 8) != nullptr;
  };
  for (const Block block : marks.unstable)
    read_block(blocks.address_of(block), blocks.header(block));
  for (auto& entry : blocks_) {
    const Address start = entry.first;
    std::vector<Word>& words = entry.second;
    for (std::size_t i = 1; i < words.size(); i++) {
      if (!ocaml::is_pointer(words[i]) || !is_young(words[i])) continue;
      Word value = words[i];
      bool copied = false;
      persist([&] { return copied = copy_young(value = word(start + 8 * i)); });
      if (copied) words[i] = value;
    }
  }
  persist([&] {
    read_stacks();
    for (Root& root : stacks_) {
      for (Root::Part& part : root.parts) {
        if (!std::ranges::all_of(part.values, [&](Word& value) { return copy_young(value); }))
          return false;
      }
    }
    return true;
  });
}

std::vector<Root> UnstableBlocks::patch(Memory& second, Runtime& runtime) && {
  for (const auto& [address, words] : blocks_) {
    const std::span<Word> target = second.from(address);
    if (target.size() >= words.size() && ocaml::Header{target[0]}.size() == words.size() - 1)
      std::ranges::copy(std::span(words).subspan(1), target.begin() + 1);
  }
  const std::size_t first = second.words.size();
  second.words = {second.words.data(), first + young_.size()};
  std::ranges::copy(young_, second.words.subspan(first).begin());
  const AddressRange range{kYoungCopies, kYoungCopies + 8 * young_.size()};
  if (!young_.empty()) {
    second.regions.push_back({range, first, true});
    runtime.spaces.push_back(range);
  }
  return std::move(stacks_);
}

}  // namespace ocs::heap
