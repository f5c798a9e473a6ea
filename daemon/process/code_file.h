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
  std::uint32_t user = 0;     // The table counts against the quota of the last user to need it.
  bool is_open = false;       // The host holds the file open under `id`.
  bool unreadable = false;    // The file's kind could not be found, and is only assumed.
  bool secret = false;        // The file may be another user's, so no warning may name it.
  bool serves_ocaml = false;  // A process that runs OCaml code has mapped the file.
  bool classifying = false;
  bool loading = false;
  Time last_used = 0;
};

class FileSource {
 public:
  virtual ~FileSource() = default;

  // A file that cannot be opened is returned too, with a status that says so.
  [[nodiscard]] virtual std::shared_ptr<CodeFile> open(const CodeMapping& mapping, Time time) = 0;
  // Finds the file's kind in the background, once.
  virtual void classify(CodeFile& file) = 0;
  // Builds the file's unwind table in the background, once, for a process of this user.
  virtual void load(CodeFile& file, std::uint32_t user) = 0;
};

}  // namespace ocs
