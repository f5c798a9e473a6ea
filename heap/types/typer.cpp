#include "heap/types/typer.h"

namespace ocs::heap {
namespace {

// A declaration is refused if this share of the blocks below one of its fields contradict it.
constexpr double kContradictingShare = 0.2;
constexpr int kMaxPropagations = 4;
constexpr std::size_t kUntypedBatch = 4096;
constexpr std::size_t kMaxMissingUnits = 1000;

// The place of a value in a walk, with the nearest field above it that a type declares.
struct Place {
  Cursor cursor;
  FieldId declared = FieldId::kUnknown;

  void advance() { cursor.advance(); }
};

template <typename T>
T& grown_to(std::vector<T>& table, FieldId field) {
  if (index_of(field) >= table.size()) table.resize(2 * std::size_t{index_of(field)} + 1);
  return table[index_of(field)];
}

}  // namespace

Typer::Typer(Blocks& blocks, const Marks& marks, const SharedBlocks& shared,
             std::span<const Root> roots, TypeFiles files)
    : blocks_(blocks),
      marks_(marks),
      shared_(shared),
      units_(blocks.program, blocks.memory, std::move(files)),
      globals_(find_global_types(blocks, units_, layouts_, variables_)) {
  propagate(roots);
  for (int round = 1; refuse_contradicted() && round < kMaxPropagations; round++) propagate(roots);
}

void Typer::name_globals(std::span<Root> roots) const {
  for (Root& root : roots) {
    if (root.has_source_name || root.rank > Root::Rank::kSubmodule || root.values.size() != 1 ||
        root.label.function.starts_with('['))
      continue;
    const auto global = globals_.find(root.values[0]);
    if (global == globals_.end() || global->second.definition.function.empty()) continue;
    root.label = global->second.definition;
    root.has_source_name = true;
  }
}

FieldId Typer::of_root(const Root& root, Word value) {
  if (root.is_one_frame) return of_frame(root.call, value);
  const auto global = globals_.find(value);
  return global == globals_.end() ? FieldId::kUnknown : global->second.field;
}

// A path that knows a whole type is better than one through a type variable.
int Typer::rank_of(FieldId field) const {
  const Field& place = layouts_[field];
  const Type& type = types_[place.type];
  if (type.is_known())
    return 3 + (type.is_complete ? 1 : 0) + (place.function != kNone<cmt::FunctionId> ? 2 : 0);
  return type.kind == Type::Kind::kGuess ? 2 : field == FieldId::kUnknown ? 0 : 1;
}

Layouts::Match Typer::match(Block block, FieldId field) {
  if (field == FieldId::kUnknown || blocks_.as_buffer(block) != nullptr) return {};
  return layouts_.match(field, blocks_.header(block), blocks_.fields(block));
}

Layouts::Match Typer::offer(Block shared, FieldId field, bool wins_ties) {
  if (field == FieldId::kUnknown) return {};
  FieldId& stored = shared_fields_[shared_.index(shared)];
  if (stored == field || rank_of(field) + (wins_ties ? 1 : 0) <= rank_of(stored)) return {};
  const Layouts::Match found = match(shared, field);
  if (found.layout != nullptr ||
      (!found.is_mismatch && stored == FieldId::kUnknown && rank_of(field) == 1))
    stored = field;
  return found;
}

Cursor Typer::children_of(Block block, FieldId field, const Layout* layout) {
  if (blocks_.header(block).tag() == ocaml::kClosureTag) return variables_.of_closure(block, field);
  if (layout != nullptr) return layout->children;
  return {field == FieldId::kUnknown ? field : layouts_.below_unknown(field)};
}

void Typer::count(FieldId declared, Layouts::Match match) {
  if (declared == FieldId::kUnknown) return;
  if (match.layout != nullptr) grown_to(tallies_, declared).matches++;
  if (match.is_mismatch) grown_to(tallies_, declared).mismatches++;
}

void Typer::propagate_below(std::span<const Word> values, Cursor fields) {
  const auto declared_of = [&](const Place& place) {
    return layouts_[place.cursor.field].declaration != nullptr ? place.cursor.field
                                                               : place.declared;
  };
  const auto own = [&](Block block, const Place& place) {
    const Layouts::Match found = match(block, place.cursor.field);
    const FieldId declared = declared_of(place);
    count(declared, found);
    const bool passes_on = found.layout != nullptr && found.layout->tag != ocaml::kClosureTag;
    return std::optional(Place{children_of(block, place.cursor.field, found.layout),
                               passes_on ? declared : FieldId::kUnknown});
  };
  marks_.walk_tree(values, Place{fields}, own, [&](Block block, const Place& place) {
    const Layouts::Match found = offer(block, place.cursor.field);
    count(declared_of(place), found);
    if (found.layout != nullptr) retyped_.push_back(block);
  });
}

// The shared blocks that no type reaches come last, for the closures in and below them.
void Typer::propagate(std::span<const Root> roots) {
  shared_fields_.assign(shared_.all().size(), FieldId::kUnknown);
  tallies_.clear();
  BlockSet walked(blocks_.memory.words.size());
  const auto drain = [&] {
    // A batch at a time goes breadth first, so that a block is labelled by a short path to it.
    while (!retyped_.empty()) {
      const std::vector<Block> batch = std::exchange(retyped_, {});
      for (std::size_t i = 0; i < batch.size(); i++) {
        if (i + 3 * kLookAhead < batch.size()) {
          blocks_.prefetch(batch[i + 3 * kLookAhead]);
          shared_.prefetch_children(blocks_, batch[i + 2 * kLookAhead]);
          SharedBlocks::for_first_children(blocks_, batch[i + kLookAhead], [&](Block child) {
            if (marks_.shared().contains(child)) prefetch_shared(shared_.index(child));
          });
        }
        const Block block = batch[i];
        walked.insert(block);
        if (blocks_.header(block).tag() >= ocaml::kAbstractTag) continue;
        const FieldId field = of_shared(shared_.index(block));
        propagate_below(blocks_.children(block),
                        children_of(block, field, match(block, field).layout));
      }
    }
  };
  for (const Root& root : roots) {
    if (root.rank >= Root::Rank::kStack) drain();
    for (const Word& value : root.values) propagate_below({&value, 1}, {of_root(root, value)});
  }
  drain();
  for (const Block block : shared_.all()) {
    if (!walked.contains(block)) retyped_.push_back(block);
    if (retyped_.size() == kUntypedBatch) drain();
  }
  drain();
}

// Two fields that were swapped after the program was built show as mismatches below each.
bool Typer::refuse_contradicted() {
  std::map<std::pair<const cmt::Item*, LabelId>, Tally> by_declaration;
  for (std::uint32_t i = 0; i < std::min(tallies_.size(), layouts_.field_count()); i++) {
    const Field& field = layouts_[FieldId{i}];
    if (tallies_[i].matches + tallies_[i].mismatches == 0) continue;
    Tally& sum = by_declaration[{field.declaration, field.label}];
    sum = {sum.matches + tallies_[i].matches, sum.mismatches + tallies_[i].mismatches};
  }
  bool has_refused = false;
  for (const auto& [field, tally] : by_declaration) {
    if (static_cast<double>(tally.mismatches) <
        kContradictingShare * static_cast<double>(tally.matches + tally.mismatches))
      continue;
    layouts_.refuse(field.first);
    coverage_.mismatched_blocks += tally.mismatches;
    has_refused = true;
  }
  return has_refused;
}

Typer::Typing Typer::type_block(Block block, FieldId field) {
  if (blocks_.as_buffer(block) != nullptr) return {nullptr, LabelId::kEmpty, {}};
  auto [layout, is_mismatch] = match(block, field);
  coverage_.mismatched_blocks += is_mismatch ? 1 : 0;
  const LabelId label = is_mismatch ? LabelId::kEmpty : layouts_[field].label;
  if (layout != nullptr && types_[layout->type].is_known()) {
    coverage_.typed_bytes += blocks_.bytes(block);
    return {layout, label, children_of(block, field, layout)};
  }
  const FieldId unknown = layouts_.below_unknown(field);
  grown_to(untyped_bytes_, unknown) += blocks_.bytes(block);
  if (const ocaml::Container* container = layout == nullptr ? shapes_.recognise(block) : nullptr) {
    const auto [guess, added] = guesses_.try_emplace({container, unknown});
    if (added) {
      guess->second = layouts_.field(types_.intern({.kind = Type::Kind::kGuess,
                                                    .parts = {{"", layouts_[unknown].type}},
                                                    .container = container}));
    }
    layout = match(block, guess->second).layout;
  }
  return {layout, label, children_of(block, field, layout)};
}

TypeCoverage Typer::coverage() const {
  TypeCoverage coverage = coverage_;
  for (std::uint32_t i = 0; i < untyped_bytes_.size(); i++) {
    const LoadedUnit* unit =
        untyped_bytes_[i] == 0 ? nullptr : types_[layouts_[FieldId{i}].type].missing;
    if (unit == nullptr) continue;
    coverage.missing.push_back({unit->code->module, blocks_.program.files.at(unit->code->file).path,
                                unit->path, unit->refusal, unit->is_later, untyped_bytes_[i]});
  }
  std::ranges::stable_sort(coverage.missing, std::greater{}, &MissingTypes::bytes);
  coverage.missing.resize(std::min(coverage.missing.size(), kMaxMissingUnits));
  return coverage;
}

}  // namespace ocs::heap
