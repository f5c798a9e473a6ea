#include "daemon/sources/find_runtime.h"

#include "symbolizer/ocaml/version.h"

namespace ocs {

std::optional<ProcessRuntime> find_runtime(const Layout& layout) {
  ProcessRuntime runtime{nullptr, {}};
  std::string version;
  bool native = false;
  for (const Mapping* mapping : layout) {
    const std::optional<UnwindInfo>& info = mapping->file->info;
    if (!info || info->kind != ocaml::Kind::kNative) continue;
    native = true;
    if (version.empty()) version = info->ocaml_version;
    const auto address = info->address_of(mapping->offset, mapping->end - mapping->start);
    if (!address || info->runtime.allocate_major == 0 || info->runtime.after_collection == 0)
      continue;
    runtime.symbols = info->runtime;
    ocaml::RuntimeSymbols& symbols = runtime.symbols;
    for (Address* symbol :
         {&symbols.allocate_major, &symbols.after_collection, &symbols.allocated_words,
          &symbols.minor_collections, &symbols.major_collections, &symbols.major_return,
          &symbols.after_marking, &symbols.compactions, &symbols.colours, &symbols.phase,
          &symbols.space_overhead, &symbols.state, &symbols.unmarshalled_table,
          &symbols.unmarshalled_count})
      *symbol += *symbol == 0 ? 0 : mapping->start - *address;
  }
  const ocaml::Release* release = ocaml::release_of(version);
  if (release != nullptr && release->state.is_known()) runtime.release = release;
  if (runtime.release != nullptr && runtime.symbols.allocate_major != 0) return runtime;
  if (!native || std::ranges::any_of(
                     layout, [](const Mapping* m) { return m->file->status == OCS_TABLE_PENDING; }))
    return std::nullopt;
  if (runtime.symbols.allocate_major == 0)
    throw Error("it has none of the runtime's symbols, so its layout is unknown",
                "do not strip its dynamic symbols");
  throw Error(version.empty() ? "its version of OCaml is unknown"
                              : "the layout of OCaml " + version + "'s runtime is unknown",
              "--alloc knows OCaml 4.11 to 5.5");
}

std::optional<ProcessRuntime> find_known_runtime(const Layout& layout) try {
  return find_runtime(layout);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace ocs
