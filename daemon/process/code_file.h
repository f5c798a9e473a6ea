// A file that some process has mapped as code, and the interface through which such files are read.
#pragma once

#include "bpf/abi/tables.h"
#include "daemon/model/code_mapping.h"
#include "daemon/model/frame_key.h"
#include "daemon/process/pool.h"
#include "symbolizer/binary/binary.h"

namespace ocs {

// All the processes that map a file share one CodeFile, and so one unwind table.
struct CodeFile {
  FileId id;
  std::string path;
  ocs_status status;  // The status becomes OCS_WALKING once the unwind table is in the pool.
  FileStamp stamp{};
  std::optional<ocaml::Kind> kind{};
  std::optional<UnwindInfo> info{};
  Pool::Block table{};
  // The last user to need the unwind table, whose quota of the pool it counts against.
  std::uint32_t user = 0;
  bool is_open = false;       // The Host holds the file open under `id`.
  bool unreadable = false;    // The file could not be opened or parsed, so `kind` is a guess.
  bool secret = false;        // The file may be another user's, so no warning may name it.
  bool serves_ocaml = false;  // A process that runs OCaml code has mapped the file.
  bool classifying = false;
  bool loading = false;
  Time last_used = 0;
};

class FileSource {
 public:
  virtual ~FileSource() = default;

  // Returns the CodeFile of a mapping. If the file cannot be opened, its `status` says so.
  [[nodiscard]] virtual std::shared_ptr<CodeFile> open(const CodeMapping& mapping, Time time) = 0;
  // Finds out in the background, once, whether the file has OCaml code.
  virtual void classify(CodeFile& file) = 0;
  // Builds the file's unwind table in the background, once, and charges it to the quota of `user`.
  virtual void load(CodeFile& file, std::uint32_t user) = 0;
};

}  // namespace ocs
