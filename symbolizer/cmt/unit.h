// What heap analysis keeps of a compilation unit's .cmt or .cmi file: its types and modules, with
// all names unresolved, and the variables of its functions. Every id is valid or kNone.
#pragma once

#include <span>
#include <string>

#include "symbolizer/base/position.h"
#include "symbolizer/base/table.h"

namespace ocs::cmt {

enum class Name : std::uint32_t { kEmpty };
enum class PathId : std::uint32_t {};
enum class TypeId : std::uint32_t {};
enum class DeclarationId : std::uint32_t {};
enum class ModuleId : std::uint32_t {};
enum class FunctionId : std::uint32_t {};
enum class LocalId : std::uint32_t {};

// Returns a position with its column cut, as debug records before OCaml 5.2 have only 8 bits for
// it.
[[nodiscard]] constexpr Position comparable(Position position) {
  return {position.line, position.column > 256 ? 256 : position.column};
}

// A path is a name such as `t`, `Stdlib.Hashtbl.t` or `Map.Make(Int).t`.
struct Path {
  enum class Kind : std::uint8_t { kLocal, kUnit, kPredefined, kDot, kApply };
  Kind kind;
  Name name{};
  std::uint32_t stamp = 0;        // The stamp tells a unit's local identifiers apart.
  PathId module = kNone<PathId>;  // `module` is before the dot, or is the functor.
  PathId argument = kNone<PathId>;
};

// A part is an argument of a type, or a field of a block. It has a name if the source gives one.
struct Part {
  Name name;
  TypeId type;
};

// A type expression. The graph of them can be cyclic, and a variable is known by its id.
struct Type {
  enum class Kind : std::uint8_t {
    kUnknown,
    kNamed,
    kTuple,
    kArrow,
    kPolymorphicVariant,
    kOpenVariant
  };
  Kind kind = Kind::kUnknown;
  PathId path = kNone<PathId>;
  std::uint32_t first_part = 0;
  std::uint32_t part_count = 0;
};

struct Constructor {
  Name name;
  std::vector<Part> fields;
  TypeId result = kNone<TypeId>;  // Only a GADT's constructor has its own result type.
};

struct Declaration {
  enum class Kind : std::uint8_t { kAbstract, kBlocks, kFloatRecord, kUnboxed, kExtensible };
  Kind kind = Kind::kAbstract;
  std::vector<TypeId> parameters{};
  TypeId manifest = kNone<TypeId>;  // The manifest is the `u` of `type t = u`.
  // `constructors` has those with arguments, in the order of their tags. A record has one.
  std::vector<Constructor> constructors{};
  bool has_constants = false;
};

// One name that a structure or a signature defines.
struct Item {
  enum class Kind : std::uint8_t { kValue, kType, kExtension, kModule, kModuleType, kClass };
  Kind kind;
  Name name;
  std::uint32_t stamp;
  bool has_field = false;  // Types, externals and module aliases have no field at run time.
  bool is_visible = true;  // What `open` binds cannot be reached from outside.
  Name file{};
  std::uint32_t line = 0;
  // An item that comes from `include` or `open` is the one of its name in the module `source`.
  ModuleId source = kNone<ModuleId>;
  TypeId type = kNone<TypeId>;
  FunctionId function = kNone<FunctionId>;  // `function` is set for `let f = fun ...`.
  DeclarationId declaration = kNone<DeclarationId>;
  ModuleId module = kNone<ModuleId>;
  ModuleId signature = kNone<ModuleId>;  // The signature gives the order of a module's fields.
};

// A module expression or a module type. Constraints are left out, so no type is hidden.
struct Module {
  enum class Kind : std::uint8_t {
    kUnknown,
    kPath,
    kModuleTypePath,
    kStructure,
    kSignature,
    kFunctor,
    kApply,
  };
  Kind kind = Kind::kUnknown;
  ModuleId parent = kNone<ModuleId>;  // The parent is the structure or functor around it.
  Name name{};                        // The name is empty for a module that is part of its parent.
  PathId path = kNone<PathId>;
  std::vector<Item> items{};        // A functor's one item is its parameter.
  ModuleId body = kNone<ModuleId>;  // `body` is a functor's result, or the functor that is applied.
  ModuleId argument = kNone<ModuleId>;
};

struct ItemRef {
  ModuleId module;
  std::uint32_t index;
};

struct Capture {
  Name name;
  std::uint32_t stamp;
  TypeId type;
  bool is_certain;  // An uncertain variable may be reached in another way than through the closure.
};

// A function in the source, or with an arity of 0, the code of one item of a structure.
struct Function {
  ModuleId scope;
  FunctionId parent = kNone<FunctionId>;
  Name name{};
  Position start{};
  std::uint32_t arity = 0;
  // Objects, local modules and effect handlers give code variables that its source does not show.
  bool has_hidden_variables = false;
  std::vector<Capture> captures{};
};

// A variable or an intermediate result that a stack frame may hold. `outer` is the next in scope.
struct Local {
  Name name;
  TypeId type;
  LocalId outer;
};

// An expression that may be compiled to a call or an allocation.
struct Site {
  Position position;
  FunctionId function;
  LocalId locals;
  TypeId type;
  bool is_application = false;
  FunctionId created = kNone<FunctionId>;  // `created` is the function whose closure is made here.
};

struct Unit {
  std::string name;
  Table<Name, std::string> names;
  Table<PathId, Path> paths;
  Table<TypeId, Type> types;
  std::vector<Part> parts;
  Table<DeclarationId, Declaration> declarations;
  Table<ModuleId, Module> modules;
  ModuleId top = kNone<ModuleId>;
  // The items of literal submodules, which have the last fields of the unit's block, in order.
  std::vector<ItemRef> nested_fields;
  Table<FunctionId, Function> functions;
  Table<LocalId, Local> locals;
  std::vector<Site> sites;  // `sites` is sorted by position.

  [[nodiscard]] std::span<const Part> parts_of(const Type& type) const {
    return std::span(parts).subspan(type.first_part, type.part_count);
  }
};

}  // namespace ocs::cmt
