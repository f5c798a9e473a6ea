#include "heap/roots/field_names.h"

#include <map>
#include <set>

#include "symbolizer/arch/arch.h"
#include "symbolizer/ocaml/scope.h"

namespace ocs::heap {
namespace {

// Returns the top-level definition that contains a call site, such as "Main.Sub.table". Its name is
// empty if there is none.
SourceFrame definition_of(const Binary& binary, const ocaml::Descriptor& site,
                          const std::string& module) {
  const auto entries = ocaml::read_debug_entries(binary.data, binary.frame_tables, site);
  if (entries.empty() || entries.back().function.empty()) return {};
  ocaml::Scope scope = ocaml::split_scope(entries.back().function);
  if (scope.empty() || !ocaml::is_in_module(scope, module)) return {};
  const auto value = std::find_if_not(scope.begin() + 1, scope.end(), ocaml::is_module);
  scope.erase(value == scope.end() || *value == ocaml::kAnonymousPart ? value : value + 1,
              scope.end());
  if (scope.size() == 1) return {};
  return {ocaml::join_scope(module, std::span(scope).subspan(1)), std::string(entries.back().file),
          entries.back().position.line};
}

// Returns where the expression starts that has a call or an allocation, inlined or not.
Position origin_of(const Binary& binary, const ocaml::Descriptor& site) {
  const auto entries = ocaml::read_debug_entries(binary.data, binary.frame_tables, site);
  return entries.empty() ? Position() : cmt::comparable(entries.back().position);
}

}  // namespace

std::vector<std::pair<Address, GlobalDefinition>> name_fields(
    const Binary& binary, CodeImage& code, AddressRange entry, const std::string& module,
    const std::function<Address(Address)>& load) {
  const ocaml::FrameTables& tables = binary.frame_tables;
  // A unit built without -g gets no names. Its allocations have no debug records, and an inlined
  // call has only the callee's record.
  const auto sites = tables.within(entry);
  const auto allocates = [](const ocaml::Descriptor& site) {
    return site.allocation && !site.is_poll;
  };
  if (std::ranges::any_of(sites, allocates) &&
      std::ranges::none_of(sites, [&](const ocaml::Descriptor& site) {
        return allocates(site) && site.debug_offset != 0;
      })) {
    return {};
  }
  const auto site_of = [&](Address call) { return tables.within({call - 1, call}); };
  const auto kind_of = [&](Address call) {
    if (site_of(call).empty()) return arch::CallKind::kUndescribed;
    return site_of(call)[0].allocation ? arch::CallKind::kAllocation : arch::CallKind::kPlain;
  };
  std::vector<std::pair<Address, GlobalDefinition>> names;
  // All the values of `let a, b = ...` are made in the scope of `a`, and are stored in their order
  // with no call between them. So a name goes only to the first such store that has it.
  std::set<std::string> taken;
  // flambda also stores the intermediate values of a call that it has inlined, before the result.
  std::map<Position, std::size_t> last_from;
  for (const arch::GlobalStore& store : arch::find_global_stores(code, entry, kind_of, load)) {
    if (!store.calls.empty()) taken.clear();
    std::map<std::string, SourceFrame> found;
    const auto add = [&](const ocaml::Descriptor& site) {
      const SourceFrame definition = definition_of(binary, site, module);
      found.emplace(definition.function, definition);
    };
    Position origin;
    if (store.origin != 0) {
      const auto site =
          ocaml::describe_block(binary.data, tables, site_of(store.origin)[0], store.word);
      add(site);
      origin = origin_of(binary, site);
    } else {
      for (const Address call : store.calls) add(site_of(call)[0]);
    }
    GlobalDefinition global{{}, origin};
    if (found.size() == 1) global.frame = found.begin()->second;
    if (taken.contains(global.frame.function)) global.frame.function.clear();
    if (const auto earlier = last_from.find(origin); earlier != last_from.end())
      names[earlier->second].second.origin = {};
    last_from[origin] = names.size();
    names.emplace_back(store.field, std::move(global));
    for (const auto& [name, definition] : found) taken.insert(name);
  }
  return names;
}

}  // namespace ocs::heap
