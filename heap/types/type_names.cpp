// Prints types in OCaml's syntax. An unknown part is `_`.
#include "heap/types/types.h"

namespace ocs::heap {
namespace {

// Once a name is this long, each of its remaining parts is left out.
constexpr std::size_t kLongName = 300;

// What may stand at a place without parentheses.
enum class Precedence : std::uint8_t { kArrow, kTuple, kAtom };

// NOLINTBEGIN(misc-no-recursion): an interned type has a bounded depth.
class TypePrinter {
 public:
  explicit TypePrinter(const Types& types) : types_(types) {}

  void print(TypeId id, Precedence place) {
    const Type& type = types_[id];
    const Precedence own = type.kind == Type::Kind::kArrow   ? Precedence::kArrow
                           : type.kind == Type::Kind::kTuple ? Precedence::kTuple
                                                             : Precedence::kAtom;
    const bool is_variant =
        type.kind == Type::Kind::kPolymorphicVariant || type.kind == Type::Kind::kOpenVariant;
    // Only what has no type may start with a bracket.
    const bool has_parentheses = own < place || (is_variant && text.empty());
    if (has_parentheses) text += '(';
    switch (type.kind) {
      case Type::Kind::kPredefined:
      case Type::Kind::kDeclared:
        print_named(type);
        break;
      case Type::Kind::kTuple:
        print_list(type, " * ", [&](const Type::Part& part) {
          if (!part.name.empty()) text += std::string(part.name) + ':';
          print(part.type, Precedence::kAtom);
        });
        break;
      case Type::Kind::kArrow:
        print_arrow(type);
        break;
      case Type::Kind::kPolymorphicVariant:
      case Type::Kind::kOpenVariant:
        print_variant(type);
        break;
      case Type::Kind::kModule:
        text += "module " + type.module->name;
        break;
      default:
        text += '_';
    }
    if (has_parentheses) text += ')';
  }

  std::string text;

 private:
  void print_list(const Type& type, std::string_view separator, const auto& print_part) {
    for (const Type::Part& part : type.parts) {
      if (&part != type.parts.data()) text += separator;
      if (text.size() > kLongName) {
        text += "...";
        return;
      }
      print_part(part);
    }
  }

  void print_named(const Type& type) {
    // Lwt defines its promises in submodules that it hides, with more parameters.
    if (type.container != nullptr && type.container->unit == ocaml::kPromise.unit) {
      print(type.argument(0), Precedence::kAtom);
      text += type.container == &ocaml::kResolver ? " Lwt.u" : " Lwt.t";
      return;
    }
    const bool has_several = type.parts.size() > 1;
    if (has_several) text += '(';
    print_list(type, ", ", [&](const Type::Part& part) {
      print(part.type, has_several ? Precedence::kArrow : Precedence::kAtom);
    });
    if (!type.parts.empty()) text += has_several ? ") " : " ";
    if (type.kind == Type::Kind::kPredefined) {
      text += type.predefined == "lazy_t" ? "Lazy.t" : type.predefined;
    } else {
      text += type.module->qualify(type.module->unit->names[type.item->name]);
    }
  }

  void print_arrow(const Type& type) {
    const auto [label, parameter] = type.parts.at(0);
    const auto [optional_mark, result] = type.parts.at(1);
    if (!label.empty()) text += std::string(optional_mark) + std::string(label) + ':';
    print(optional_mark.empty() ? parameter : types_[parameter].argument(0), Precedence::kTuple);
    text += " -> ";
    text.size() > kLongName ? void(text += "...") : print(result, Precedence::kArrow);
  }

  void print_variant(const Type& type) {
    text += type.kind == Type::Kind::kOpenVariant ? "[> " : "[ ";
    print_list(type, " | ", [&](const Type::Part& part) {
      text += '`' + std::string(part.name);
      if (part.type == kNone<TypeId>) return;
      text += " of ";
      print(part.type, Precedence::kTuple);
    });
    text += " ]";
  }

  const Types& types_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

SourceFrame describe(const Types& types, TypeId id) {
  TypePrinter printer(types);
  printer.print(id, Precedence::kArrow);
  SourceFrame frame{printer.text};
  if (const Type& type = types[id]; type.kind == Type::Kind::kDeclared) {
    frame.file = type.module->unit->names[type.item->file];
    frame.line = type.item->line;
  }
  return frame;
}

}  // namespace ocs::heap
