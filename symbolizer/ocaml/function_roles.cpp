#include "symbolizer/ocaml/function_roles.h"

#include <map>

#include "symbolizer/base/text.h"
#include "symbolizer/ocaml/libraries.h"
#include "symbolizer/ocaml/mangling.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs::ocaml {
namespace {

// Returns the path of a function in its source. Allocations are skipped, as that of a closure has
// the closure's path.
std::string path_of(const DataImage& data, const FrameTables& tables, AddressRange function) {
  for (const Descriptor& site : tables.within(function)) {
    if (site.allocation) continue;
    if (const auto entries = read_debug_entries(data, tables, site); !entries.empty())
      return source_path(entries.back().function);
  }
  return {};
}

ocs_function_role role_of_path(std::string_view path) {
  if (path.starts_with("Eio_linux.Sched.")) return OCS_RING_POLLER;
  if (!is_lwt_plumbing(path)) return is_poller(path) ? OCS_POLLER : OCS_NO_ROLE;
  if (path.ends_with("finalize.(fun)")) return OCS_FORWARDER;
  if (!path.ends_with(".callback")) return OCS_NO_ROLE;
  return path.find(".backtrace_") != std::string_view::npos ? OCS_TRACED_LWT_CALLBACK
                                                            : OCS_LWT_CALLBACK;
}

// A callback needs its closure once the program's function has returned or raised. So the closure
// is in the stack slot that is live at every call inside the exception handler.
void find_closure_slot(std::span<const Descriptor> sites, std::span<const FrameRoots> roots,
                       FunctionRole& callback) {
  callback.frame_size = std::ranges::min(sites, {}, &Descriptor::frame_size).frame_size;
  std::map<std::uint16_t, std::size_t> uses;
  std::size_t calls = 0;
  for (const Descriptor& site : sites) {
    if (site.frame_size == callback.frame_size) continue;
    calls++;
    const auto frame =
        std::ranges::lower_bound(roots, site.return_address, {}, &FrameRoots::return_address);
    for (ByteReader live(frame->live); live.remaining() != 0;) {
      const auto offset = live.read<std::uint16_t>();
      if (offset % 8 == 0 && offset < site.frame_size)
        uses[static_cast<std::uint16_t>(site.frame_size - offset)]++;
    }
  }
  std::erase_if(uses, [&](const auto& entry) { return entry.second != calls; });
  if (calls != 0)
    callback.closure_slot = uses.size() == 1 ? uses.begin()->first : std::uint16_t{OCS_CLOBBERED};
}

}  // namespace

bool uses_lwt(const DataImage& data) { return data.contains_text("Lwt.Sequential_composition."); }

std::optional<DebugEntry> find_inlined_awaiter(const DataImage& data, const FrameTables& tables,
                                               AddressRange callback) {
  for (const Descriptor& site : tables.within(callback)) {
    const auto entries = read_debug_entries(data, tables, site);
    if (entries.size() < 2 || !entries.back().function.ends_with(".callback") ||
        !is_lwt_plumbing(entries.back().function))
      continue;
    if (const DebugEntry& callee = entries.end()[-2]; !is_lwt_plumbing(callee.function))
      return callee;
  }
  return std::nullopt;
}

Address find_guarded_call(const FrameTables& tables, AddressRange callback) {
  const std::span<const Descriptor> sites = tables.within(callback);
  // An open exception handler makes the frame larger.
  const auto call = std::ranges::max_element(sites, {}, &Descriptor::frame_size);
  const bool is_guarded = std::ranges::any_of(
      sites, [&](const Descriptor& site) { return site.frame_size < call->frame_size; });
  return is_guarded ? call->return_address : callback.start;
}

std::vector<FunctionRole> find_function_roles(const DataImage& data, const FrameTables& tables,
                                              const Symbols& symbols,
                                              std::span<const AddressRange> functions) {
  // These searches save decoding a debug record of every function in most programs.
  if (!uses_lwt(data) && !data.contains_text("__Sched.")) return {};
  std::vector<FrameRoots> roots = read_frame_roots(data, tables);
  std::ranges::sort(roots, {}, &FrameRoots::return_address);
  std::vector<FunctionRole> roles;
  for (const AddressRange& code : functions) {
    FunctionRole found{code, role_of_path(path_of(data, tables, code))};
    if (found.role == OCS_LWT_CALLBACK || found.role == OCS_TRACED_LWT_CALLBACK) {
      find_closure_slot(tables.within(code), roots, found);
      if (find_inlined_awaiter(data, tables, code)) found.role = OCS_INLINED_LWT_CALLBACK;
    }
    if (const std::optional<Symbol> symbol = symbols.preceding(code.end - 1);
        symbol && code.contains(symbol->range.start)) {
      if (is_partial_application(symbol->name)) found.role = OCS_FORWARDER;
      if (moves_blocks(symbol->name)) found.role = OCS_BLOCK_MOVER;
    }
    if (found.role != OCS_NO_ROLE) roles.push_back(found);
  }
  return roles;
}

}  // namespace ocs::ocaml
