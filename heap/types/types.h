// Interns the types of a program, with their names resolved and their parameters filled in.
#pragma once

#include "heap/types/modules.h"
#include "symbolizer/ocaml/containers.h"

namespace ocs::heap {

enum class TypeId : std::uint32_t { kUnknown };

struct Type {
  enum class Kind : std::uint8_t {
    kUnknown,
    kPredefined,
    kDeclared,
    kTuple,
    kArrow,
    kPolymorphicVariant,
    kOpenVariant,
    kModule,
    kGuess,  // A guess is no type, but a container that was recognised by its shape.
  };
  struct Part {
    std::string_view name;
    TypeId type;  // A constant tag of a polymorphic variant has kNone.

    auto operator<=>(const Part&) const = default;
  };

  Kind kind = Kind::kUnknown;
  std::vector<Part> parts{};
  std::string_view predefined{};
  // A declared type is `item` of `module`. The type of a module's block has `signature` too.
  const Module* module = nullptr;
  const cmt::Item* item = nullptr;
  const Module* signature = nullptr;
  const ocaml::Container* container = nullptr;
  const LoadedUnit* missing = nullptr;  // The unit whose .cmt file would tell more, if any.
  // The last two members follow from the others.
  std::uint8_t depth = 0;
  bool is_complete = false;

  auto operator<=>(const Type&) const = default;

  [[nodiscard]] bool is_known() const { return kind != Kind::kUnknown && kind != Kind::kGuess; }
  [[nodiscard]] TypeId argument(std::size_t index) const {
    return index < parts.size() && parts[index].type != kNone<TypeId> ? parts[index].type
                                                                      : TypeId::kUnknown;
  }
  [[nodiscard]] const cmt::Declaration& declaration() const {
    return module->unit->declarations[item->declaration];
  }
};

// A Substitution gives type variables their types.
using Substitution = std::map<cmt::TypeId, TypeId>;

// No function throws. A type is unknown if it lies beyond a limit of depth or of number.
class Types {
 public:
  explicit Types(Modules& of_program) : modules(of_program) { std::ignore = intern({}); }

  [[nodiscard]] const Type& operator[](TypeId id) const { return *types_[id]; }
  [[nodiscard]] TypeId intern(Type type);
  [[nodiscard]] TypeId unknown(const LoadedUnit* missing) { return intern({.missing = missing}); }

  [[nodiscard]] TypeId instantiate(cmt::TypeId type, const Module& scope,
                                   Substitution variables = {});
  // Returns the type of a value, or of the block of a module that has the signature of `seen_as`.
  [[nodiscard]] TypeId of_item(Binding binding, Binding seen_as);
  [[nodiscard]] TypeId of_member(const Module& module, std::string_view type_name);
  // Replaces an abbreviation by what it stands for, until the result is none.
  [[nodiscard]] TypeId expand(TypeId id);
  // Returns the types of a constructor's variables in an instance of its declared type.
  [[nodiscard]] static Substitution bind_parameters(const Type& type,
                                                    const cmt::Constructor* constructor = nullptr);

  Modules& modules;

 private:
  [[nodiscard]] TypeId convert(cmt::TypeId id, const Module& scope, Substitution& seen,
                               unsigned level);
  [[nodiscard]] TypeId declared(Binding binding, std::vector<Type::Part> arguments);

  std::map<Type, TypeId> ids_;
  Table<TypeId, const Type*> types_;
  std::uint64_t steps_ = 0;
  unsigned depth_ = 0;
};

// Returns a type as the source would spell it, with the file and line of its declaration.
[[nodiscard]] SourceFrame describe(const Types& types, TypeId id);

}  // namespace ocs::heap
