#include "symbolizer/binary/binary.h"

#include "symbolizer/arch/arch.h"
#include "symbolizer/binary/unwind_table.h"
#include "symbolizer/ocaml/function_roles.h"
#include "symbolizer/ocaml/version.h"
#include "symbolizer/unwind/cfi.h"

namespace ocs {
namespace {

Binary read_layout(const ElfFile& elf) {
  Binary binary;
  binary.build_id = elf.build_id();
  binary.debug_link = elf.debug_link();
  binary.segments = elf.segments();
  binary.code = elf.code_range();
  binary.entry = elf.entry();
  binary.symbols = Symbols(elf);
  binary.data = DataImage(elf);
  binary.uses_lwt = ocaml::uses_lwt(binary.data);
  return binary;
}

void read_tables(const ElfFile& elf, const ocaml::Program& program, Binary& binary) {
  binary.ocaml_version = ocaml::find_version(binary.symbols, binary.data);
  if (ocaml::is_oxcaml(binary.ocaml_version)) return;
  binary.frame_tables =
      ocaml::read_frame_tables(elf, binary.data, program, ocaml::release_of(binary.ocaml_version));
}

// Checks the frame descriptors' sizes against the CFI, which exposes a frame table that was read in
// the wrong format. Where only a few differ, the descriptor wins, as the GC relies on it.
std::vector<Patch> reconcile(const ocaml::FrameTables& tables, const Rows& rows) {
  std::vector<Patch> patches;
  for (const ocaml::Descriptor& descriptor : tables.descriptors) {
    const Rule& rule = rows.at(descriptor.call());
    if (is_plain(rule) && rule.offset != descriptor.frame_size) {
      const Address start =
          descriptor.return_address - std::min<Address>(descriptor.return_address, OCS_CALL_BYTES);
      patches.push_back({{start, descriptor.return_address}, kOverwritten});
    }
  }
  if (patches.size() * 20 > tables.descriptors.size())
    throw Error("its frame sizes contradict its CFI");
  return patches;
}

// OCaml 4 unmarshals in a static function that caml_input_val calls, and that alone appends to a
// global array. Neither has a symbol in a stripped file.
void find_unmarshalling_variables(CodeImage& code, const Cfi& cfi, Binary& binary) {
  const std::optional<Symbol> reader = binary.symbols.find("caml_input_val");
  if (!reader || binary.runtime.allocated_words == 0) return;
  for (const Address callee : arch::find_references(code, reader->range)) {
    const AddressRange* function = find_function(cfi.functions, callee);
    const std::optional<Symbol> symbol = binary.symbols.preceding(callee);
    if (function == nullptr || (symbol && symbol->global && symbol->range.contains(callee)))
      continue;
    if (const auto array = arch::find_global_array(code, *function)) {
      binary.runtime.unmarshalled_table = array->pointer;
      binary.runtime.unmarshalled_count = array->index;
      return;
    }
  }
}

void add_ocaml(const ElfFile& elf, CodeImage& code, const ocaml::Program& program, Cfi& cfi,
               Binary& binary) {
  const auto give_up_tables = [&](const Error& error) {
    binary.frame_tables = {};
    binary.warning = error.what();
  };
  try {
    read_tables(elf, program, binary);
  } catch (const Error& error) {
    give_up_tables(error);
  }

  const ocaml::FrameTables& tables = binary.frame_tables;
  const auto find = [&](std::string_view name) {
    const std::optional<Symbol> symbol = binary.symbols.find(name);
    return !symbol ? 0 : symbol->range.start;
  };
  binary.runtime = {find("caml_alloc_shr"),
                    find("caml_final_empty_young"),
                    find("caml_allocated_words"),
                    find("caml_minor_collections_count"),
                    find("caml_major_cycles_completed"),
                    find("caml_cycle_heap") + find("caml_final_update_clean_phase"),
                    find("caml_compactions_count"),
                    find("caml_global_heap_state"),
                    find("caml_gc_phase"),
                    find("caml_percent_free"),
                    find("Caml_state")};
  if (const std::optional<Symbol> allocator = binary.symbols.find("caml_alloc_shr"))
    binary.runtime.major_return = arch::find_only_return(code, binary.symbols, allocator->range);
  find_unmarshalling_variables(code, cfi, binary);
  const ocaml::Release* release = ocaml::release_of(binary.ocaml_version);
  binary.runtime.samples_phase =
      binary.symbols.stripped() && release != nullptr && release->has_known_phases;
  binary.runtime.compiled_code = tables.call_range();
  Address landmark = find("caml_start_program");
  if (!tables.boundaries.empty()) landmark = tables.boundaries.front();
  std::vector<Patch> patches = arch::repair_runtime(code, cfi, landmark, tables.call_range());
  const std::vector<Patch> compiled = arch::repair_functions(code, cfi);
  patches.insert(patches.end(), compiled.begin(), compiled.end());
  cfi.rows.apply(std::move(patches));
  // The walker expects the return address at the top of any frame with a frame descriptor. A
  // function whose only call is for a failed bounds check may not have saved it there.
  std::vector<ocaml::Descriptor> usable;
  usable.reserve(tables.descriptors.size());
  for (const ocaml::Descriptor& descriptor : tables.descriptors) {
    if (cfi.rows.at(descriptor.call()).return_register == OCS_PC) usable.push_back(descriptor);
  }
  binary.frame_tables.descriptors = std::move(usable);

  try {
    cfi.rows.apply(reconcile(tables, cfi.rows));
  } catch (const Error& error) {
    give_up_tables(error);
  }
}

// Copies each function's role into all of its unwind rules.
void add_roles(std::span<const ocaml::FunctionRole> roles, Rows& rows) {
  std::vector<Patch> patches;
  for (const auto& [code, role, frame_size, closure_slot] : roles) {
    for (auto row =
             std::prev(std::ranges::upper_bound(rows.rows(), code.start, {}, &Rows::Row::start));
         row != rows.rows().end() && row->start < code.end; ++row) {
      Rule rule = rows.rules()[row->rule];
      rule.role = role;
      if (is_plain(rule) && rule.offset > frame_size) rule.closure_slot = closure_slot;
      const Address end =
          row + 1 == rows.rows().end() ? code.end : std::min(row[1].start, code.end);
      patches.push_back({{std::max(row->start, code.start), end}, rule});
    }
  }
  rows.apply(std::move(patches));
}

}  // namespace

std::optional<Address> UnwindInfo::address_of(std::uint64_t offset, std::uint64_t size) const {
  for (const Segment& segment : segments) {
    if (segment.executable && offset < segment.offset + segment.range.size() &&
        segment.offset < offset + size) {
      return segment.range.start - segment.offset + offset;
    }
  }
  return std::nullopt;
}

ocaml::Kind classify_binary(int fd) {
  const ElfFile elf(fd);
  return ocaml::recognise(elf, Symbols(elf), DataImage(elf)).kind;
}

Binary load_names(int fd) {
  const ElfFile elf(fd);
  Binary binary = read_layout(elf);
  const ocaml::Program program = ocaml::recognise(elf, binary.symbols, binary.data);
  binary.kind = program.kind;
  if (program.kind == ocaml::Kind::kNative) read_tables(elf, program, binary);
  if (binary.frame_tables.descriptors.empty()) binary.data = {};
  return binary;
}

Binary load_binary(const ElfFile& elf) {
  Binary binary = read_layout(elf);
  const ocaml::Program program = ocaml::recognise(elf, binary.symbols, binary.data);
  binary.kind = program.kind;

  CodeImage code(elf);
  Cfi cfi = read_cfi(elf);
  if (program.kind == ocaml::Kind::kNative) add_ocaml(elf, code, program, cfi, binary);
  arch::fill_gaps(elf, code, binary.data, binary.symbols, cfi);
  const auto roles =
      ocaml::find_function_roles(binary.data, binary.frame_tables, binary.symbols, cfi.functions);
  for (const ocaml::FunctionRole& function : roles) {
    if (function.role >= OCS_POLLER)
      binary.poller = std::max<std::uint16_t>(binary.poller, function.role);
  }
  add_roles(roles, cfi.rows);
  binary.unwind_table = encode_table(binary.code, cfi.rows, binary.frame_tables.descriptors);
  binary.functions = std::move(cfi.functions);
  if (binary.frame_tables.descriptors.empty()) binary.data = {};
  binary.name_bytes = binary.functions.size() * sizeof(AddressRange) + binary.symbols.bytes() +
                      binary.data.size() +
                      binary.frame_tables.descriptors.size() * sizeof(ocaml::Descriptor);
  return binary;
}

}  // namespace ocs
