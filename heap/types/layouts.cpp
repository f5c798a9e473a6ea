#include "heap/types/layouts.h"

#include <bit>

#include "symbolizer/ocaml/mangling.h"

namespace ocs::heap {
namespace {

// Unboxed and lazy types can be defined in terms of themselves.
constexpr int kMaxWrappers = 16;
// `fits` checks this many values, breadth first, and at most kFieldsChecked of each block.
constexpr std::size_t kValuesChecked = 48;
constexpr std::size_t kFieldsChecked = 12;

}  // namespace

Layouts::Layouts(Blocks& blocks, Types& of_program) : types(of_program), blocks_(blocks) {
  std::ignore = field(TypeId::kUnknown);
}

LabelId Layouts::label(std::string_view text) {
  if (const auto known = label_ids_.find(text); known != label_ids_.end()) return known->second;
  return label_ids_[std::string(text)] = labels_.add(std::string(text));
}

Cursor Layouts::add(std::span<const Field> fields) {
  const auto first = static_cast<FieldId>(fields_.size());
  for (const Field& each : fields) fields_.add({each});
  return {first, 1};
}

FieldId Layouts::field(TypeId type, std::string_view label) {
  const auto [entry, added] = single_fields_.try_emplace({type, this->label(label)});
  if (added) entry->second = fields_.add({{type, entry->first.second}});
  return entry->second;
}

Field Layouts::field_of_item(Binding binding, Binding seen_as) try {
  if (binding.item == nullptr) return {types.unknown(binding.module->missing())};
  Field field{types.of_item(binding, seen_as),
              label(ocaml::as_written(binding.module->unit->names[binding.item->name]))};
  if (const auto [scope, item] = types.modules.definition(binding); item != nullptr) {
    field.function = item->function;
    field.scope = scope;
  }
  return field;
} catch (const Error&) {
  return {};
}

Layouts::Match Layouts::match(FieldId id, ocaml::Header header, std::span<const Word> fields) {
  const auto allows = [&](const Layout& layout) {
    if (layout.tag != header.tag() ||
        (layout.size != Layout::kAnySize && layout.size != fields.size()))
      return false;
    for (std::uint64_t rest = layout.integers; rest != 0; rest &= rest - 1) {
      if (!ocaml::is_integer(fields[static_cast<unsigned>(std::countr_zero(rest))])) return false;
    }
    if (layout.is_extension)
      return !fields.empty() &&
             ocaml::Header{blocks_.memory(fields[0] - 8)}.tag() == ocaml::kObjectTag;
    return !layout.hash || *layout.hash == (ocaml::untag(fields[0]) & INT32_MAX);
  };
  for (int wrappers = 0; wrappers < kMaxWrappers; wrappers++) {
    const Form& form = form_of(id);
    if (!form.is_known) return {};
    const std::vector<Layout>& layouts = form.layouts;
    if (header.tag() < layouts.size() && allows(layouts[header.tag()]))
      return {&layouts[header.tag()]};
    if (const auto found = std::ranges::find_if(layouts, allows); found != layouts.end())
      return {&*found};
    if (form.any_block) return {&*form.any_block};
    // Dynarray fills its spare places with an object, whatever their type.
    if (form.inner == kNone<FieldId>)
      return {nullptr, !form.is_open && header.tag() != ocaml::kObjectTag};
    id = form.inner;
  }
  return {};
}

bool Layouts::can_be_integer(FieldId id) {
  for (int wrappers = 0; wrappers < kMaxWrappers && form_of(id).inner != kNone<FieldId>; wrappers++)
    id = form_of(id).inner;
  return form_of(id).can_be_integer;
}

// Static data is checked too, as it tells types apart as well as the heap does.
bool Layouts::fits(FieldId id, Word value) {
  std::array<std::pair<FieldId, Word>, kValuesChecked> queue{{{id, value}}};
  for (std::size_t next = 0, end = 1; next < end; next++) {
    const auto [place, word] = queue.at(next);
    if (ocaml::is_integer(word) && !can_be_integer(place)) return false;
    if (ocaml::is_integer(word) || !form_of(place).is_known) continue;
    const std::span<const Word> block = blocks_.memory.from(word - 8);
    ocaml::Header header{block.empty() ? ~Word{0} : block[0]};
    if (header.tag() == ocaml::kInfixTag) header = ocaml::Header::of(0, ocaml::kClosureTag);
    if (header.size() >= block.size()) continue;
    const std::span<const Word> fields = block.subspan(1, header.size());
    const auto [layout, is_mismatch] = match(place, header, fields);
    if (is_mismatch) return false;
    if (layout == nullptr || header.tag() >= ocaml::kContinuationTag) continue;
    Cursor child = layout->children;
    for (const Word field :
         fields.first(std::min({fields.size(), kFieldsChecked, queue.size() - end}))) {
      queue.at(end++) = {child.field, field};
      child.advance();
    }
  }
  return true;
}

std::optional<TypeId> Layouts::only_field_of(FieldId id) {
  const Form& form = form_of(id);
  if (form.declaration == nullptr || form.can_be_integer || form.layouts.size() != 1 ||
      form.layouts[0].size != 1)
    return std::nullopt;
  return (*this)[form.layouts[0].children.field].type;
}

void Layouts::refuse(const cmt::Item* declaration) {
  refused_.insert(declaration);
  for (auto& [key, form] : forms_) {
    if (form.declaration == declaration) form = {};
  }
}

}  // namespace ocs::heap
