// The messages between ocsampled and the sandboxed process that parses ELF files.
#pragma once

#include "daemon/model/frame_key.h"
#include "daemon/model/wire.h"
#include "symbolizer/binary/binary.h"
#include "symbolizer/model/location.h"

namespace ocs {

struct ParseRequest {
  enum class Kind : std::uint32_t {
    kClassify,
    kDigest,
    kLoad,
    kLoadCopy,   // A kLoad of a private copy of the file, whose digest comes with the reply.
    kLoadNames,  // A kLoad for which the cache has the reply, so that only naming needs the file.
    kName,
    kDrop,
  } kind{};
  FileId file{};
  // With `has_file`, the first descriptor of the request is the file. Others are debug files.
  bool has_file = false;
  // A kLoadNames request has what the cache knows of the file.
  std::vector<AddressRange> functions{};
  bool has_frame_tables = false;
  // A kName request has the frames to name, and the state of the file.
  bool file_is_unchanged = false;
  bool wants_lines = true;
  std::string file_name{};
  std::vector<FrameKey> frames{};
};

struct ParseReply {
  std::string error;
  UnwindInfo info;
  std::vector<Location> locations;
  std::vector<AddressRange> functions{};  // A load also returns the functions, for the cache.
  std::string digest{};
};

void transfer(auto& wire, FrameKey& m) { wire(m.kind, m.detail, m.file, m.value); }
void transfer(auto& wire, ParseRequest& m) {
  wire(m.kind, m.file, m.has_file, m.functions, m.has_frame_tables, m.file_is_unchanged,
       m.wants_lines, m.file_name, m.frames);
}
void transfer(auto& wire, ParseReply& m) {
  wire(m.error, m.info, m.locations, m.functions, m.digest);
}
void transfer(auto& wire, UnwindInfo& m) {
  wire(m.kind, m.ocaml_version, m.build_id, m.debug_link.name, m.debug_link.checksum, m.runtime,
       m.segments, m.code, m.unwind_table, m.warning, m.name_bytes);
}
void transfer(auto& wire, ocaml::RuntimeSymbols& m) {
  wire(m.allocate_major, m.after_collection, m.allocated_words, m.minor_collections,
       m.major_collections, m.after_marking, m.compactions, m.colours, m.phase, m.major_return,
       m.samples_phase, m.compiled_code);
}
void transfer(auto& wire, Segment& m) { wire(m.range, m.offset, m.executable); }
void transfer(auto& wire, AddressRange& m) { wire(m.start, m.end); }
void transfer(auto& wire, Location& m) {
  wire(m.frames, m.role, m.named, m.observed, m.function, m.address, m.is_mutation);
}
void transfer(auto& wire, SourceFrame& m) { wire(m.function, m.file, m.line, m.column); }

}  // namespace ocs
