// What passes between an analyser and the user's own process, which finds and opens .cmt files for
// it. An analyser can get no other file, and learns of a source file only whether it has changed.
#pragma once

#include "symbolizer/base/wire.h"

namespace ocs {

struct UnitFilesRequest {
  std::string unit;
  std::uint32_t index = 0;
  std::vector<std::string> binaries;   // The program and its plugins are in the first request.
  std::vector<std::string> load_path;  // These are more directories to look in from now on.
};

// The reply comes with the descriptors of the .cmi file and of the .cmt file, where they exist.
struct UnitFilesReply {
  std::string stem;  // The stem is empty if the unit has no more files.
  bool is_near = false;
  bool has_cmi = false;
  bool has_cmt = false;
  std::string cmx_digest{};
};

// Asks about the source of the .cmt file that was sent last.
struct SourceRequest {
  std::string source;
  std::string build_directory;
  std::string digest;
};

// The reply has the times of the oldest copies of the source that have that digest, and another.
struct SourceReply {
  std::optional<std::uint64_t> same_unix_ns;
  std::optional<std::uint64_t> other_unix_ns;
};

using TypeFileRequest = std::variant<UnitFilesRequest, SourceRequest>;

void transfer(auto& wire, UnitFilesRequest& m) { wire(m.unit, m.index, m.binaries, m.load_path); }
void transfer(auto& wire, UnitFilesReply& m) {
  wire(m.stem, m.is_near, m.has_cmi, m.has_cmt, m.cmx_digest);
}
void transfer(auto& wire, SourceRequest& m) { wire(m.source, m.build_directory, m.digest); }
void transfer(auto& wire, SourceReply& m) { wire(m.same_unix_ns, m.other_unix_ns); }

}  // namespace ocs
