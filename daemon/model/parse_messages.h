// The messages between ocsampled and the sandboxed process that parses ELF files.
#pragma once

#include "daemon/model/frame_key.h"
#include "symbolizer/base/wire.h"
#include "symbolizer/binary/binary.h"
#include "symbolizer/model/location.h"

namespace ocs {

struct ParseRequest {
  enum class Kind : std::uint32_t {
    kClassify,
    kDigest,
    kLoad,
    kName,
    kDrop,
  } kind{};
  FileId file{};
  // The remaining members are for a kName request, which asks for the names of `frames`.
  bool file_is_unchanged = false;
  bool wants_lines = true;
  std::string file_name{};
  std::vector<FrameKey> frames{};
};

struct ParseReply {
  std::string error;
  UnwindInfo info{};
  std::vector<Location> locations{};
  std::string digest{};
  bool cache_is_damaged = false;
};

void transfer(auto& wire, FrameKey& m) { wire(m.kind, m.detail, m.file, m.value); }
void transfer(auto& wire, ParseRequest& m) {
  wire(m.kind, m.file, m.file_is_unchanged, m.wants_lines, m.file_name, m.frames);
}
void transfer(auto& wire, ParseReply& m) {
  wire(m.error, m.info, m.locations, m.digest, m.cache_is_damaged);
}
void transfer(auto& wire, UnwindInfo& m) {
  wire(m.kind, m.ocaml_version, m.build_id, m.debug_link.name, m.debug_link.checksum, m.runtime,
       m.segments, m.code, m.unwind_table, m.warning, m.poller, m.name_bytes);
}
void transfer(auto& wire, Binary& m) {
  wire(static_cast<UnwindInfo&>(m), m.entry, m.functions, m.symbols, m.frame_tables, m.data,
       m.uses_lwt);
}
void transfer(auto& wire, ocaml::RuntimeSymbols& m) {
  wire(m.allocate_major, m.after_collection, m.allocated_words, m.minor_collections,
       m.major_collections, m.after_marking, m.compactions, m.colours, m.phase, m.space_overhead,
       m.state, m.major_return, m.unmarshalled_table, m.unmarshalled_count, m.samples_phase,
       m.compiled_code);
}
void transfer(auto& wire, Segment& m) { wire(m.range, m.offset, m.executable); }
void transfer(auto& wire, Location& m) {
  wire(m.frames, m.role, m.named, m.observed, m.function, m.address, m.is_mutation, m.calls_closure,
       m.callee);
}
void transfer(auto& wire, SourceFrame& m) { wire(m.function, m.file, m.line, m.column); }

}  // namespace ocs
