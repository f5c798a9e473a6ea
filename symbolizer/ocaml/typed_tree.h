// The layout of the compiler's Typedtree and Types, as .cmt and .cmi files have them. Each enum
// lists a type's constructors that have arguments, in the order of their tags.
#pragma once

#include "symbolizer/ocaml/releases.h"

namespace ocs::ocaml::tree {

enum class Ident : std::uint8_t { kLocal, kScoped, kGlobal, kPredefined, kUnscoped };
enum class Path : std::uint8_t { kIdent, kDot, kApply };

enum class Type : std::uint8_t {
  kVariable,
  kArrow,
  kTuple,
  kConstructor,
  kObject,
  kField,
  kLink,
  kSubstitution,
  kVariant,
  kUniversalVariable,
  kPolymorphic,
};

enum class SignatureItem : std::uint8_t {
  kValue,
  kType,
  kExtension,
  kModule,
  kModuleType,
  kClass,
  kClassType,
};
enum class ModuleType : std::uint8_t { kIdent, kSignature, kFunctor, kAlias };

enum class StructureItem : std::uint8_t {
  kEval,
  kValue,
  kPrimitive,
  kType,
  kExtension,
  kException,
  kModule,
  kRecursiveModules,
  kModuleType,
  kOpen,
  kClass,
  kClassType,
  kInclude,
};

// `Layout::module_kind` maps the tags of each release to these.
enum class Module : std::uint8_t {
  kIdent,
  kStructure,
  kFunctor,
  kApply,
  kApplyToUnit,
  kConstraint,
  kUnpack,
};

enum class Pattern : std::uint8_t {
  kVariable,
  kAlias,
  kConstant,
  kTuple,
  kConstructor,
  kVariant,
  kRecord,
  kArray,
  kLazy,
  kValue,
  kException,
  kOr,
};

// `Layout::expression_kind` maps the tags of each release to these. The last two are new in 5.4 and
// in 5.5, where kStructureItem replaces kLetModule, kLetException and kOpen.
enum class Expression : std::uint8_t {
  kIdent,
  kConstant,
  kLet,
  kFunction,
  kApply,
  kMatch,
  kTry,
  kTuple,
  kConstructor,
  kVariant,
  kRecord,
  kField,
  kSetField,
  kArray,
  kIf,
  kSequence,
  kWhile,
  kFor,
  kSend,
  kNew,
  kInstanceVariable,
  kSetInstanceVariable,
  kOverride,
  kLetModule,
  kLetException,
  kAssert,
  kLazy,
  kObject,
  kPack,
  kLetOperator,
  kExtensionConstructor,
  kOpen,
  kAtomicLocation,
  kStructureItem,
};

// Patterns, expressions and structure items are records that start with these fields.
constexpr std::size_t kDescription = 0;
constexpr std::size_t kLocation = 1;
constexpr std::size_t kTypeOfNode = 3;
constexpr std::size_t kTypeOfModule = 2;

// The fields of Cmt_format.cmt_infos.
constexpr std::size_t kCmtUnit = 0;
constexpr std::size_t kCmtAnnotations = 1;
constexpr std::size_t kCmtSource = 5;
constexpr std::size_t kCmtBuildDirectory = 6;
constexpr std::size_t kCmtLoadPath = 7;
constexpr std::size_t kCmtSourceDigest = 8;
constexpr std::size_t kCmtImports = 10;
constexpr std::size_t kCmtInterfaceDigest = 11;
constexpr unsigned kImplementationTag = 1;

// The fields of Types.type_declaration.
constexpr std::size_t kDeclarationParameters = 0;
constexpr std::size_t kDeclarationKind = 2;
constexpr std::size_t kDeclarationManifest = 4;
constexpr std::size_t kDeclarationLocation = 9;
constexpr std::size_t kDeclarationUnboxed = 12;

// What differs between the releases whose files have been tried.
struct Layout {
  std::string_view version;

  [[nodiscard]] constexpr bool is_known() const { return version >= "4.11" && version <= "5.5"; }

  // Before 4.13, [@@unboxed] on a variant is in the declaration, and not in its kind.
  [[nodiscard]] constexpr bool has_unboxed_kind() const { return version >= "4.13"; }
  // From 5.2, Type_abstract has an argument, and so takes the first tag.
  [[nodiscard]] constexpr unsigned record_tag() const { return version >= "5.2" ? 1 : 0; }
  [[nodiscard]] constexpr unsigned variant_tag() const { return record_tag() + 1; }
  // From 5.2, a module binding or module type declaration has a Uid after its name.
  [[nodiscard]] constexpr std::size_t after_name() const { return version >= "5.2" ? 3 : 2; }
  // From 5.2, a function has all its parameters, and the load path has a hidden part.
  [[nodiscard]] constexpr bool has_parameter_lists() const { return version >= "5.2"; }
  [[nodiscard]] constexpr bool has_hidden_load_path() const { return version >= "5.2"; }
  [[nodiscard]] constexpr bool has_effect_cases() const { return version >= "5.3"; }
  // From 5.1, the unit's block has fields for the items of an `include struct` with no signature.
  [[nodiscard]] constexpr bool stores_included_items() const { return version >= "5.1"; }
  // From 5.4, each part of a tuple is a pair with its label, an array says whether it is mutable,
  // and a record's field whether it is atomic.
  [[nodiscard]] constexpr bool has_labelled_tuples() const { return version >= "5.4"; }
  [[nodiscard]] constexpr std::size_t array_elements() const { return version >= "5.4" ? 1 : 0; }
  [[nodiscard]] constexpr std::size_t type_of_label() const { return version >= "5.4" ? 3 : 2; }

  [[nodiscard]] constexpr Expression expression_kind(unsigned tag) const {
    using enum Expression;
    const auto tag_of = [](Expression kind) { return static_cast<unsigned>(kind); };
    if (version >= "5.4" && tag == tag_of(kField)) return kAtomicLocation;
    if (version >= "5.4" && tag > tag_of(kField)) tag--;
    if (version >= "5.5" && tag >= tag_of(kLetModule)) tag += 2;
    return version >= "5.5" && tag == tag_of(kOpen) ? kStructureItem : static_cast<Expression>(tag);
  }
  [[nodiscard]] constexpr Module module_kind(unsigned tag) const {
    const bool is_shifted = version < "5.1" && tag >= static_cast<unsigned>(Module::kApplyToUnit);
    return static_cast<Module>(tag + (is_shifted ? 1 : 0));
  }
};

// Returns the integer that stands for a tag of a polymorphic variant, cut to 31 bits.
[[nodiscard]] constexpr std::uint32_t hash_of_variant(std::string_view tag) {
  std::uint32_t hash = 0;
  for (const char letter : tag) hash = 223 * hash + static_cast<unsigned char>(letter);
  return hash & 0x7fffffff;
}

}  // namespace ocs::ocaml::tree
