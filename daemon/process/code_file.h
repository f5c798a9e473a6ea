// A file that some process has mapped as code, and the interface through which such files are read.
#pragma once

#include "bpf/abi/tables.h"
#include "daemon/model/code_mapping.h"
#include "daemon/model/frame_key.h"
#include "daemon/process/pool.h"
#include "symbolizer/base/fd.h"
#include "symbolizer/binary/binary.h"

namespace ocs {

// All the processes that map a file share this, and its table.
struct CodeFile {
  FileId id;
  std::string path;
  ocs_status status;  // It becomes OCS_WALKING once the table is in the pool.
  std::shared_ptr<const Fd> fd{};
  std::shared_ptr<const Fd> root{};  // This is the root directory of a process that mapped it.
  FileStamp stamp{};
  std::optional<ocaml::Kind> kind{};
  std::optional<UnwindInfo> info{};
  Pool::Block table{};
  bool unreadable = false;    // Its kind could not be found, and is only assumed.
  bool secret = false;        // It may be another user's, so no warning may name it.
  bool serves_ocaml = false;  // A process that runs OCaml code has mapped it.
  bool classifying = false;
  bool loading = false;
  Time last_used = 0;
};

class FileSource {
 public:
  virtual ~FileSource() = default;

  // A file that cannot be opened has a status that says so.
  [[nodiscard]] virtual std::shared_ptr<CodeFile> open(const CodeMapping& mapping, Time time) = 0;
  // These find the file's kind and build its table. Each works once, in the background.
  virtual void classify(CodeFile& file) = 0;
  virtual void load(CodeFile& file) = 0;
};

}  // namespace ocs
