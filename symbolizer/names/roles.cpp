#include "symbolizer/names/roles.h"

#include "symbolizer/base/text.h"

namespace ocs {

Role role_of(std::string_view symbol, bool in_ocaml_file) {
  if (!in_ocaml_file) return Role::kC;
  if (starts_with_any(symbol,
                      {"caml_apply", "caml_curry", "caml_tuplify", "caml_send", "caml_program"})) {
    return Role::kOCaml;
  }
  if (starts_with_any(symbol, {"caml_c_call", "caml_start_program", "caml_callback"}))
    return Role::kBridge;
  if (starts_with_any(symbol, {"caml_empty_minor_heap", "caml_oldify_", "caml_stw_empty_minor_heap",
                               "oldify_"})) {
    return Role::kMinorGc;
  }
  if (starts_with_any(
          symbol, {"caml_major_collection_slice", "caml_opportunistic_major_collection_slice",
                   "caml_finish_major_cycle", "caml_finish_marking", "caml_finish_sweeping",
                   "caml_darken_all_roots", "caml_sweep", "caml_compact_heap", "caml_cycle_heap",
                   "major_collection_slice", "stw_cycle_all_domains", "cycle_all_domains_callback",
                   "stw_finish_major_cycle"})) {
    return Role::kMajorGc;
  }
  return symbol.starts_with("caml_") ? Role::kRuntime : Role::kHelper;
}

Role role_under(Role caller, Role own) {
  if (own == Role::kLabel) return caller;
  const bool collecting = caller == Role::kMinorGc || caller == Role::kMajorGc;
  if (collecting && (own == Role::kRuntime || own == Role::kHelper || own == Role::kC))
    return caller;
  return own == Role::kHelper && caller == Role::kRuntime ? Role::kRuntime : own;
}

Category category_of(Role role) {
  switch (role) {
    case Role::kOCaml:
      return Category::kOCaml;
    case Role::kMinorGc:
      return Category::kMinorGc;
    case Role::kMajorGc:
      return Category::kMajorGc;
    case Role::kRuntime:
    case Role::kBridge:
      return Category::kRuntime;
    case Role::kHelper:
    case Role::kC:
      return Category::kC;
    case Role::kKernel:
      return Category::kKernel;
    case Role::kLabel:
      break;
  }
  return Category::kOther;
}

}  // namespace ocs
