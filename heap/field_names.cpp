#include "heap/field_names.h"

#include <set>

#include "symbolizer/arch/arch.h"
#include "symbolizer/ocaml/scope.h"

namespace ocs::heap {
namespace {

// Returns the top-level definition that contains a call site, such as "Main.Sub.table", or "".
std::string definition_of(const Binary& binary, const ocaml::Descriptor& site,
                          const std::string& module) {
  const auto entries = ocaml::read_debug_entries(binary.data, binary.frame_tables, site);
  if (entries.empty() || entries.back().function.empty()) return {};
  ocaml::Scope scope = ocaml::split_scope(entries.back().function);
  if (scope.empty() || !ocaml::is_in_module(scope, module)) return {};
  const auto value = std::find_if_not(scope.begin() + 1, scope.end(), ocaml::is_module);
  scope.erase(value == scope.end() || *value == ocaml::kAnonymousPart ? value : value + 1,
              scope.end());
  return scope.size() == 1 ? "" : ocaml::join_scope(module, std::span(scope).subspan(1));
}

}  // namespace

std::vector<std::pair<Address, std::string>> name_fields(
    const Binary& binary, CodeImage& code, AddressRange entry, const std::string& module,
    const std::function<Address(Address)>& load) {
  const ocaml::FrameTables& tables = binary.frame_tables;
  // A unit built without -g gets no names. Its allocations have no debug records, and an inlined
  // call has only the callee's record.
  const auto sites = tables.within(entry);
  if (std::ranges::any_of(sites, &ocaml::Descriptor::allocation) &&
      std::ranges::none_of(sites, [](const ocaml::Descriptor& site) {
        return site.allocation && site.debug_offset != 0;
      })) {
    return {};
  }
  const auto site_of = [&](Address call) { return tables.within({call - 1, call}); };
  const auto kind_of = [&](Address call) {
    if (site_of(call).empty()) return arch::CallKind::kUndescribed;
    return site_of(call)[0].allocation ? arch::CallKind::kAllocation : arch::CallKind::kPlain;
  };
  std::vector<std::pair<Address, std::string>> names;
  for (const arch::GlobalStore& store : arch::find_global_stores(code, entry, kind_of, load)) {
    std::set<std::string> found;
    if (store.origin != 0) {
      found.insert(definition_of(
          binary, ocaml::describe_block(binary.data, tables, site_of(store.origin)[0], store.word),
          module));
    } else {
      for (const Address call : store.calls)
        found.insert(definition_of(binary, site_of(call)[0], module));
    }
    if (found.size() == 1 && !found.begin()->empty())
      names.emplace_back(store.field, *found.begin());
  }
  return names;
}

}  // namespace ocs::heap
