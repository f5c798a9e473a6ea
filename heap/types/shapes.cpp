#include "heap/types/shapes.h"

#include <bit>

namespace ocs::heap {
namespace {

constexpr Word kMaxTreeHeight = 100;

}  // namespace

Shapes::Shapes(Blocks& blocks, const Marks& marks)
    : blocks_(blocks),
      marks_(marks),
      has_lwt_(std::ranges::count(blocks.program.units, ocaml::kPromise.unit,
                                  &Program::Unit::module) != 0),
      followed_(0),
      in_list_(0),
      budget_(4 * blocks.memory.words.size()) {}

std::optional<ocaml::Header> Shapes::header_at(Word value) const {
  const Word bits = ocaml::is_pointer(value) ? blocks_.memory(value - 8) : 0;
  return bits == 0 ? std::nullopt : std::optional(ocaml::Header{bits});
}

Shapes::Fields Shapes::block_at(Word value, std::uint8_t tag, std::size_t size) {
  if (!ocaml::is_pointer(value)) return {};
  const auto [kind, block] = blocks_.resolve(value);
  const Fields words = kind == Blocks::Kind::kBlock && blocks_.as_buffer(block) == nullptr
                           ? blocks_.memory.words.subspan(Blocks::index(block))
                           : blocks_.memory.from(value - 8);
  const ocaml::Header header{words.empty() ? 0 : words[0]};
  return header.tag() == tag && header.size() == size && size < words.size()
             ? words.subspan(1, size)
             : Fields();
}

// A cycle has a shared cell, so that it ends the search as any cell that was followed before does.
Shapes::Chain Shapes::follow_chain(Word first, bool remembers) {
  Chain chain;
  std::vector<Block> passed;
  for (Word next = first; budget_ != 0; budget_--, chain.length++) {
    const Fields pair = block_at(next, 0, 2);
    chain.ends_in_nil = next == ocaml::kEmptyList;
    if (pair.empty()) break;
    const Block cell{static_cast<std::uint64_t>(pair.data() - blocks_.memory.words.data() - 1)};
    if (remembers && marks_.shared().contains(cell)) {
      chain.ends_in_nil = in_list_.contains(cell);
      if (followed_.contains(cell)) break;
      followed_.insert(passed.emplace_back(cell));
    }
    chain.last = std::exchange(next, pair[1]);
  }
  for (const Block cell : chain.ends_in_nil ? passed : std::vector<Block>()) in_list_.insert(cell);
  return chain;
}

// A tuple or a record that ends in a list is a chain too. So a list is taken to start only where
// its first elements are alike, and any cells before that stay plain blocks.
const ocaml::Container* Shapes::recognise_chain(Fields pair) {
  const auto kind_of = [&](Word element) -> Word {
    const std::optional<ocaml::Header> header = header_at(element);
    if (!header) return 0;
    return ocaml::Header::of(header->tag() < ocaml::kContinuationTag ? header->size() : 0,
                             header->tag())
        .bits;
  };
  const Fields second = block_at(pair[1], 0, 2);
  // Shorter chains are as often tuples and records as they are lists.
  if (second.empty() || block_at(second[1], 0, 2).empty() || kind_of(pair[0]) != kind_of(second[0]))
    return nullptr;
  return follow_chain(pair[1], true).ends_in_nil ? &ocaml::kList : &ocaml::kChain;
}

// A table has its size, its buckets, a seed and its first length, which is negated in a traversal.
const ocaml::Container* Shapes::recognise_table(Fields record) {
  const std::optional<ocaml::Header> data = header_at(record[1]);
  const auto first_length = static_cast<Word>(std::abs(static_cast<std::int64_t>(record[3]) >> 1));
  if (!data || !std::has_single_bit(data->size()) || !ocaml::is_integer(record[0]) ||
      !ocaml::is_integer(record[2]) || !ocaml::is_integer(record[3]) ||
      !std::has_single_bit(first_length) || first_length < 16 || data->size() < first_length)
    return nullptr;
  const Fields buckets = block_at(record[1], 0, data->size());
  if (buckets.empty() || buckets.size() > budget_) return nullptr;
  budget_ -= buckets.size();
  const auto used =
      std::ranges::find_if(buckets, [](Word bucket) { return bucket != ocaml::kEmptyList; });
  if (used == buckets.end()) return ocaml::untag(record[0]) == 0 ? &ocaml::kTable : nullptr;
  const Fields entry = block_at(*used, 0, 3);
  if (entry.empty() || ocaml::untag(record[0]) == 0) return nullptr;
  const std::optional<ocaml::Header> value = header_at(entry[1]);
  return ocaml::is_integer(entry[0]) && value && value->tag() == ocaml::kAbstractTag
             ? &ocaml::kEphemeronTable
             : &ocaml::kTable;
}

// A node of a Map or a Set ends in its height, and its subtrees' heights differ by at most 2.
bool Shapes::is_tree(Fields node, std::size_t right) {
  const auto height_of = [&](Word subtree) {
    if (subtree == ocaml::kEmptyList) return Word{0};
    const Fields child = block_at(subtree, 0, node.size());
    return !child.empty() && ocaml::is_integer(child.back()) ? ocaml::untag(child.back())
                                                             : kMaxTreeHeight;
  };
  const Word height = ocaml::untag(node.back());
  if (!ocaml::is_integer(node.back()) || height < 2 || height > kMaxTreeHeight) return false;
  const auto [lower, higher] = std::minmax({height_of(node[0]), height_of(node[right])});
  return height == higher + 1 && higher - lower <= 2;
}

bool Shapes::is_queue(Word count, Word first, Word last) {
  if (!ocaml::is_integer(count) || block_at(first, 0, 2).empty()) return false;
  const Fields end = block_at(last, 0, 2);
  if (end.empty() || end[1] != ocaml::kEmptyList) return false;
  const Chain chain = follow_chain(first, false);
  return chain.ends_in_nil && chain.length == ocaml::untag(count) && chain.last == last;
}

// Only a promise that is pending, or is a proxy for one that is, has a shape of its own.
bool Shapes::is_promise(Fields record) {
  if (const Fields proxy = block_at(record[0], 3, 1); !proxy.empty())
    record = block_at(proxy[0], 0, 1);
  const Fields pending = record.empty() ? record : block_at(record[0], 2, 1);
  const Fields waiters = pending.empty() ? pending : block_at(pending[0], 0, 4);
  const auto is_variant = [&](Word value) {
    const std::optional<ocaml::Header> header = header_at(value);
    return header ? header->tag() <= 2 && header->size() <= 2 : ocaml::untag(value) <= 1;
  };
  return !waiters.empty() && std::ranges::all_of(waiters.first(3), is_variant) &&
         ocaml::is_integer(waiters[3]);
}

const ocaml::Container* Shapes::recognise(Block block) {
  if (blocks_.header(block).tag() != 0) return nullptr;
  const Fields fields = blocks_.fields(block);
  switch (fields.size()) {
    case 1:
      return has_lwt_ && is_promise(fields) ? &ocaml::kPromise : nullptr;
    case 2:
      return recognise_chain(fields);
    case 3:
      return is_queue(fields[0], fields[1], fields[2]) ? &ocaml::kQueue : nullptr;
    case 4:
      return is_tree(fields, 2) ? &ocaml::kSet : recognise_table(fields);
    case 5:
      return is_tree(fields, 3) ? &ocaml::kMap : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace ocs::heap
