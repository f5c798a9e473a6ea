#include "heap/retainers.h"

#include <fmt/core.h>

#include "symbolizer/ocaml/custom_blocks.h"
#include "symbolizer/ocaml/runtime_functions.h"
#include "symbolizer/ocaml/structures.h"

namespace ocs::heap {
namespace {

// Beyond this depth or size of the retainer tree, blocks are counted in their parent retainer.
constexpr std::uint32_t kMaxRetainerDepth = 12;
constexpr std::size_t kMaxRetainers = 500'000;
// A retainer below the top level is shown only if it has at least this share of all the bytes.
constexpr double kSmallestShare = 1e-5;
// A block with more fields than this is taken for an array. Arrays are not grouped by size, as
// their sizes would differ from one heap snapshot to the next.
constexpr std::uint64_t kMaxRecordSize = 32;

std::string name_block(ocaml::Header header) {
  if (header.tag() >= ocaml::kContinuationTag) return ocaml::name_of_tag(header.tag());
  if (header.size() == 0) return "array";
  return fmt::format("block (tag {}, {} field{})", header.tag(), header.size(),
                     header.size() == 1 ? "" : "s");
}

std::string name_custom(std::string_view identifier) {
  if (const auto type = ocaml::custom_type_name(identifier); !type.empty())
    return std::string(type);
  return identifier.empty() ? "custom block" : fmt::format("custom block ({})", identifier);
}

}  // namespace

// The heap has no type information, so any chain of two-field blocks is taken for a list.
bool RetainerTree::is_list(Id parent, Block block) const {
  Word tail = blocks_.fields(block)[1];
  if (tail == ocaml::kEmptyList) return entries_[parent].shape.kind == Kind::kList;
  for (int cell = 0; cell < 3 && tail != ocaml::kEmptyList; cell++) {
    const auto [kind, next] = blocks_.resolve(tail);
    if (kind != Blocks::Kind::kBlock) return cell != 0 && ocaml::is_pointer(tail);
    if (blocks_.header(next).tag() != 0 || blocks_.header(next).size() != 2) return false;
    if (entries_[parent].shape.kind == Kind::kList) return true;
    tail = blocks_.fields(next)[1];
  }
  return true;
}

RetainerTree::Shape RetainerTree::shape_of(Id parent, Block block) const {
  if (const Buffer* buffer = blocks_.as_buffer(block))
    return {Kind::kBuffer, static_cast<std::uint64_t>(buffer->kind)};
  const ocaml::Header header = blocks_.header(block);
  const std::span<const Word> fields = blocks_.fields(block);
  if (header.tag() == ocaml::kCustomTag) return {Kind::kCustom, fields[ocaml::kCustomOperations]};
  if (header.tag() == ocaml::kClosureTag) {
    if (const auto code = blocks_.program.release->closure_code(fields))
      return {Kind::kClosure, *code};
  }
  if (header.tag() == 0 && header.size() == 2 && is_list(parent, block)) return {Kind::kList};
  const bool has_size = header.tag() < ocaml::kContinuationTag && header.size() <= kMaxRecordSize;
  return {Kind::kBlock, ocaml::Header::of(has_size ? header.size() : 0, header.tag()).bits};
}

// Returns the retainer for blocks of `shape` under `parent`. An ancestor with the same shape is
// reused, so that a recursive data structure is one frame.
RetainerTree::Id RetainerTree::child(Id parent, Shape shape) {
  const auto known = children_.find({parent, shape});
  if (known != children_.end()) return known->second;
  for (Id above = parent; above != kNone<Id>; above = entries_[above].parent) {
    if (entries_[above].shape == shape) return above;
  }
  const std::uint32_t depth = parent == kNone<Id> ? 0 : entries_[parent].depth + 1;
  const bool is_full = depth > kMaxRetainerDepth || entries_.size() >= kMaxRetainers;
  if (is_full && depth != 0 && shape.kind != Kind::kBuffer) return parent;
  return children_[{parent, shape}] = entries_.add({parent, shape, depth});
}

RetainerTree::Id RetainerTree::add_label(Id parent, const SourceFrame& label, Category category) {
  const auto [entry, added] = label_indexes_.try_emplace(label.function, labels_.size());
  if (added) labels_.emplace_back(label, category);
  return child(parent, {Kind::kLabel, entry->second});
}

Sizes RetainerTree::measure(Block block) {
  const std::uint64_t bytes = blocks_.bytes(block);
  if (blocks_.as_buffer(block) != nullptr) return {bytes, bytes, 0};
  // Both ends of a block have been written, so only one of over a page can have untouched pages.
  const std::uint64_t resident =
      bytes > OCS_PAGE_SIZE ? blocks_.residency.bytes_in(blocks_.range_of(block)) : bytes;
  if (blocks_.is_young(block)) {
    reached.minor_bytes += resident;
  } else {
    reached.major_bytes += resident;
    if (bytes > 8 * ocaml::kMaxPooledWords &&
        !blocks_.runtime.in_heap(blocks_.range_of(block).start))
      reached.unlisted_blocks.push_back(blocks_.range_of(block));
  }
  return {bytes, resident, 1};
}

RetainerTree::Id RetainerTree::add_block(Id parent, Block block) {
  const Shape shape = shape_of(parent, block);
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  Step& step = recent_steps_[(shape.detail * kOdd + index_of(parent)) * kOdd >> 48];
  if (step.parent != parent || step.shape != shape) step = {parent, shape, child(parent, shape)};
  entries_[step.child].sizes += measure(block);
  return step.child;
}

SourceFrame RetainerTree::label_of(Shape shape) const {
  if (shape.kind == Kind::kLabel) return labels_[shape.detail].first;
  if (shape.kind == Kind::kList) return {"list"};
  if (shape.kind == Kind::kBlock) return {name_block({shape.detail})};
  if (shape.kind == Kind::kCustom) return {name_custom(blocks_.buffers.identifier(shape.detail))};
  if (shape.kind == Kind::kBuffer) return {kBufferNames.at(shape.detail)};
  SourceFrame label = blocks_.program.function_at(shape.detail);
  if (ocaml::is_partial_application(label.function)) return {"partial application"};
  label.function = label.function.empty() ? "closure" : "closure of " + label.function;
  return label;
}

std::vector<Retainer> RetainerTree::finish() const {
  Table<Id, std::uint64_t> totals(entries_.size(), 0);
  double all = 0;
  for (auto index = static_cast<std::uint32_t>(entries_.size()); index-- > 0;) {
    const Entry& entry = entries_[Id{index}];
    totals[Id{index}] += entry.sizes.retained;
    all += static_cast<double>(entry.sizes.retained);
    if (entry.parent != kNone<Id>) totals[entry.parent] += totals[Id{index}];
  }
  std::vector<Retainer> retainers;
  Table<Id, std::uint32_t> rows(entries_.size(), UINT32_MAX);
  for (const Id id : entries_.ids()) {
    if (totals[id] == 0) continue;
    const auto& [parent, shape, depth, sizes] = entries_[id];
    if (depth != 0) rows[id] = rows[parent];
    if (depth == 0 || static_cast<double>(totals[id]) >= kSmallestShare * all) {
      retainers.push_back(
          {rows[id], label_of(shape),
           shape.kind == Kind::kLabel ? labels_[shape.detail].second : Category::kRuntime});
      rows[id] = static_cast<std::uint32_t>(retainers.size() - 1);
    }
    retainers[rows[id]].sizes += sizes;
  }
  return retainers;
}

}  // namespace ocs::heap
