// Reads .cmt and .cmi files, and the digests by which a program knows its interfaces. Each function
// throws an Error that calls the file "it".
#pragma once

#include <map>
#include <set>

#include "symbolizer/base/bytes.h"
#include "symbolizer/cmt/unit.h"
#include "symbolizer/ocaml/releases.h"

namespace ocs::cmt {

// The digest of each unit's .cmi or .cmx file, by the name of the unit.
using Digests = std::map<std::string, std::string, std::less<>>;

struct Interface {
  Unit unit;
  Digests interfaces;
};

struct Implementation {
  Unit unit;
  Digests interfaces;
  std::string source;  // The source's path may be relative to `build_directory`.
  std::string source_digest;
  std::string build_directory;
  std::vector<std::string> load_path;
  std::set<std::string>
      source_files;  // A generated source has positions in the files that it came from.
  std::vector<Position> positions;  // Where each piece of syntax starts, in order.
};

// Reads a .cmi file, or the copy of one that starts the .cmt file of a unit with no .mli.
[[nodiscard]] Interface read_interface(Bytes file, const ocaml::Release& release);
[[nodiscard]] bool has_interface(Bytes file);
[[nodiscard]] Implementation read_implementation(Bytes file, const ocaml::Release& release);

struct LinkedDigests {
  Digests interfaces;
  Digests implementations;
};
// The next two functions add the digests in a program's caml_globals_map, and in a plugin's
// caml_plugin_header.
void read_globals_map(ByteReader data, LinkedDigests& digests);
void read_plugin_header(ByteReader data, LinkedDigests& digests);

}  // namespace ocs::cmt
