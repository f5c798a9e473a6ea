// Works out which blocks a type allows and what their fields hold, and checks blocks against that.
#pragma once

#include "heap/blocks.h"
#include "heap/types/types.h"

namespace ocs::heap {

enum class FieldId : std::uint32_t { kUnknown };
enum class LabelId : std::uint32_t { kEmpty };

// A place that holds a value: a field of a block, a global or a variable.
struct Field {
  TypeId type = TypeId::kUnknown;
  LabelId label = LabelId::kEmpty;
  char part = 0;  // `part` is set for the inner blocks of a container, whose type is `type`.
  // `declaration` is the type that declares the field, unless that is the standard library's.
  const cmt::Item* declaration = nullptr;
  // The field of a `let f = fun ...` knows the function, and which instance of a functor made it.
  cmt::FunctionId function = kNone<cmt::FunctionId>;
  const Module* scope = nullptr;
};

// A Cursor runs over the fields of a block. With a stride of 0, they are all alike.
struct Cursor {
  FieldId field = FieldId::kUnknown;
  std::uint32_t stride = 0;

  void advance() { field = FieldId{index_of(field) + stride}; }
};

// One form that the blocks of a type can have.
struct Layout {
  static constexpr std::uint64_t kAnySize = UINT64_MAX;

  TypeId type;
  std::uint8_t tag = 0;
  std::uint64_t size = kAnySize;
  Cursor children{};
  std::uint64_t integers = 0;           // `integers` has a bit for each field that must be one.
  std::optional<std::uint32_t> hash{};  // A polymorphic variant starts with its tag's hash.
  enum class Elements : std::uint8_t { kNone, kOne, kEachField } elements{};
  bool is_extension = false;  // An exception with arguments starts with its constructor.
};

class Layouts {
 public:
  // With no layout, the block's type is unknown, or the block contradicts it.
  struct Match {
    const Layout* layout = nullptr;
    bool is_mismatch = false;
  };

  Layouts(Blocks& blocks, Types& of_program);

  [[nodiscard]] const Field& operator[](FieldId id) const { return fields_[id].field; }
  [[nodiscard]] std::size_t field_count() const { return fields_.size(); }
  [[nodiscard]] LabelId label(std::string_view text);
  [[nodiscard]] const std::string& text_of(LabelId label) const { return labels_[label]; }

  // Returns a cursor over new fields.
  [[nodiscard]] Cursor add(std::span<const Field> fields);
  // Returns the one field that has this type and label.
  [[nodiscard]] FieldId field(TypeId type, std::string_view label = {});
  [[nodiscard]] Field field_of_item(Binding binding, Binding seen_as);
  // Returns the field for the children of a block that has no type, in the field `id`.
  [[nodiscard]] FieldId below_unknown(FieldId id) { return form_of(id).unknown_child; }

  [[nodiscard, gnu::noinline]] Match match(FieldId id, ocaml::Header header,
                                           std::span<const Word> fields);
  // Returns whether a value, and the first few blocks below it, could have the field's type.
  [[nodiscard]] bool fits(FieldId id, Word value);
  // Returns the type in a record of one field, such as a `ref`, or nothing for any other type.
  [[nodiscard]] std::optional<TypeId> only_field_of(FieldId id);
  // Takes the layouts from a declaration that the heap has contradicted.
  void refuse(const cmt::Item* declaration);

  Types& types;

 private:
  // All that the values of a type can be.
  struct Form {
    bool is_known = false;
    bool can_be_integer = true;
    bool is_open = false;  // A block with none of the layouts is unknown, and no mismatch.
    std::vector<Layout> layouts{};
    std::optional<Layout> any_block{};  // An abstract type with no definition allows any block.
    // A block with none of the layouts belongs to `inner`, as for an unboxed or lazy value.
    FieldId inner = kNone<FieldId>;
    FieldId unknown_child = FieldId::kUnknown;
    const cmt::Item* declaration = nullptr;
  };
  struct Entry {
    Field field;
    const Form* form = nullptr;
  };

  [[nodiscard]] const Form& form_of(FieldId id) {
    const Form* known = fields_[id].form;
    return known != nullptr ? *known : find_form(id);
  }
  [[nodiscard]] bool can_be_integer(FieldId id);

  // The remaining functions are in forms.cpp.
  [[nodiscard, gnu::noinline]] const Form& find_form(FieldId id);
  [[nodiscard]] Form build(TypeId id, char part);
  [[nodiscard]] Form build_predefined(TypeId id, const Type& type);
  [[nodiscard]] Form build_declared(TypeId id, const Type& type);
  [[nodiscard]] Form build_container(TypeId id, const Type& type, char part);
  [[nodiscard]] Form build_variant(TypeId id, const Type& type);
  [[nodiscard]] Form build_module(TypeId id, const Type& type);
  [[nodiscard]] std::vector<Field> fields_of(const Type& type, const cmt::Constructor& constructor);
  [[nodiscard]] Layout record(TypeId id, std::size_t tag, std::span<const Field> fields);
  [[nodiscard]] bool is_immediate(const Field& field);

  Blocks& blocks_;
  Table<FieldId, Entry> fields_;
  std::map<std::pair<TypeId, LabelId>, FieldId> single_fields_;
  std::map<std::pair<TypeId, char>, Form> forms_;
  Table<LabelId, std::string> labels_;
  std::map<std::string, LabelId, std::less<>> label_ids_;
  std::set<const cmt::Item*> refused_;
};

}  // namespace ocs::heap
