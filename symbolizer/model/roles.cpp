#include "symbolizer/model/roles.h"

namespace ocs {
namespace {

Role role_under(Role caller, Role own) {
  const bool collecting = caller == Role::kMinorGc || caller == Role::kMajorGc;
  if (collecting && (own == Role::kRuntime || own == Role::kHelper || own == Role::kC))
    return caller;
  return own == Role::kHelper && caller == Role::kRuntime ? Role::kRuntime : own;
}

}  // namespace

CallContext CallContext::enter(Role callee, Activity named, Activity observed) const {
  if (callee == Role::kLabel) return *this;
  const Role own = role_under(role, callee);
  if (own != Role::kRuntime && own != Role::kMinorGc && own != Role::kMajorGc)
    return {own,
            callee == Role::kC && activity == Activity::kDomainSync ? activity : Activity::kOther};
  // Domain synchronisation is inherited only by caml_* functions and C libraries. The GC's
  // functions and static ones do the work for which the domains have stopped.
  const bool still_syncing =
      activity == Activity::kDomainSync && (callee == Role::kRuntime || callee == Role::kC);
  if (named == Activity::kDomainSync || observed == Activity::kDomainSync ||
      (still_syncing && named == Activity::kOther)) {
    return {own, Activity::kDomainSync};
  }
  if (own != Role::kMajorGc) return {own};
  if (named != Activity::kOther) return {own, named};
  const bool inherits = activity != Activity::kOther && activity != Activity::kDomainSync;
  return {own, inherits ? activity : observed};
}

Category CallContext::category() const {
  using enum Category;
  // The Category of each Role, in the order of that enum.
  constexpr std::array kCategories = {kOther,   kOCaml, kMinorGc, kMajorGc, kRuntime,
                                      kRuntime, kC,     kC,       kKernel,  kOCaml};
  return activity == Activity::kDomainSync ? kRuntime
                                           : kCategories.at(static_cast<std::size_t>(role));
}

}  // namespace ocs
