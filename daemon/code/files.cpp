#include "daemon/code/files.h"

#include <fmt/core.h>

#include <filesystem>

#include "daemon/code/cached_load.h"
#include "daemon/linux/open_file.h"
#include "daemon/log/log.h"
#include "symbolizer/ocaml/version.h"

namespace ocs {
namespace {

// This many files that no process has mapped are kept, in case a build runs them again.
constexpr std::size_t kMaxUnusedFiles = 64;
constexpr std::size_t kMaxUnusedBytes = 48 << 20;
constexpr std::size_t kMaxUnusedTableBytes = 16 << 20;
// An open file keeps its disk from being unmounted, and its space from being freed.
constexpr Time kMaxUnusedTime = 60 * kSecond;

std::string shown_path(const CodeFile& file) { return file.secret ? "a file" : file.path; }

}  // namespace

std::shared_ptr<CodeFile> Files::add(std::string path, ocs_status status, Fd fd) {
  auto file = std::make_shared<CodeFile>(CodeFile{FileId{++last_id_}, std::move(path), status});
  file->last_used = now();
  if (fd) {
    file->stamp = stamp_of(fd);
    file->fd = std::make_shared<Fd>(std::move(fd));
    by_inode_[key_of(file->stamp.device, file->stamp.inode, file->path)] = file->id;
    peak_open_ = std::max(peak_open_, by_inode_.size());
  } else {
    file->kind = ocaml::Kind::kOther;
    file->unreadable = status == OCS_UNOPENED_FILE;
  }
  return files_[file->id] = file;
}

// While we hold a file open, its inode number cannot pass to another.
std::shared_ptr<CodeFile> Files::find_unchanged(const Key& key) {
  const auto known = by_inode_.find(key);
  return known != by_inode_.end() && is_unchanged(*files_.at(known->second))
             ? files_.at(known->second)
             : nullptr;
}

std::shared_ptr<CodeFile> Files::adopt(const std::string& path, Fd fd) {
  const FileStamp stamp = stamp_of(fd);
  auto known = find_unchanged(key_of(stamp.device, stamp.inode, path));
  return known ? known : add(path, OCS_TABLE_PENDING, std::move(fd));
}

std::shared_ptr<CodeFile> Files::open(const CodeMapping& mapping, Time time) {
  if (mapping.path == "[vdso]") {
    if (!vdso_) {
      Fd copy = open_vdso();
      const ocs_status status = copy ? OCS_TABLE_PENDING : OCS_UNOPENED_FILE;
      vdso_ = add(mapping.path, status, std::move(copy));
    }
    return vdso_;
  }
  if (mapping.inode == 0) {
    if (!anonymous_) anonymous_ = add("[generated code]", OCS_NO_RULE);
    return anonymous_;
  }
  const std::string path(mapping.path_before_deletion());
  if (auto known = find_unchanged(key_of(mapping.device, mapping.inode, path));
      known && !modified_since(known->stamp, time)) {
    known->last_used = time;
    return known;
  }
  Fd fd = open_mapping(mapping, time, serves_others_);
  if (!fd && errno == EMFILE) {
    evict(0);
    fd = open_mapping(mapping, time, serves_others_);
  }
  if (fd) {
    std::shared_ptr<CodeFile> file = adopt(path, std::move(fd));
    if (!file->root) file->root = roots_.of(mapping.thread);
    return file;
  }
  if (errno == EMFILE) {
    warn_once("out of file descriptors: stacks through some files will be marked incomplete",
              "raise the limit on open files (ulimit -n)");
  }
  log::debug(system_error("cannot open " + mapping.path).what());
  return add(path, OCS_UNOPENED_FILE);
}

void Files::preload(const std::string& path) {
  std::error_code error;
  const std::string real_path = std::filesystem::canonical(path, error);
  Fd fd = open_regular(find_file(real_path));
  std::string magic(SELFMAG, '\0');
  if (pread(fd.get(), magic.data(), SELFMAG, 0) == SELFMAG && magic == ELFMAG)
    load(*adopt(real_path, std::move(fd)));
}

void Files::preload_program(const std::string& path) {
  for (const CodeMapping& mapping : proc::code_mappings(static_cast<Pid>(getpid()))) {
    for (const char* name : {"/ld-linux", "/libc.so"}) {
      if (mapping.path.find(name) != std::string::npos) preload(mapping.path);
    }
  }
  preload(path);
}

void Files::parse(CodeFile& file, ParseRequest::Kind kind) {
  loader_.submit(
      file.stamp.writers,
      [kind, id = file.id, fd = file.fd, stamp = file.stamp, cache = cache_](Parser& parser) {
        return kind == ParseRequest::Kind::kLoad ? load_with_cache(parser, *cache, id, *fd, stamp)
                                                 : parser.call({kind, id}, fd->get());
      },
      [this, kind, id = file.id](ParseReply reply) {
        if (!files_.contains(id)) return;
        CodeFile& parsed = *files_.at(id);
        parsed.kind = reply.info.kind;
        parsed.unreadable = !reply.error.empty() && reply.error != kOtherArchitecture;
        if (kind == ParseRequest::Kind::kLoad) accept(parsed, std::move(reply));
      });
}

void Files::classify(CodeFile& file) {
  if (!file.kind && !file.loading && !std::exchange(file.classifying, true))
    parse(file, ParseRequest::Kind::kClassify);
}

void Files::load(CodeFile& file) {
  if (std::exchange(file.loading, true)) return;
  if (file.status == OCS_UNOPENED_FILE) unusable_++;
  if (file.status == OCS_TABLE_PENDING) parse(file, ParseRequest::Kind::kLoad);
}

void Files::accept(CodeFile& file, ParseReply reply) {
  if (!is_unchanged(file)) reply.error = "it was rewritten while it was being read";
  if (!reply.error.empty()) {
    file.status = OCS_BAD_FILE;
    unusable_++;
    if (reply.error == kOtherArchitecture) return;  // The summary counts its samples.
    log::warning(Error(fmt::format("cannot use {}: {}", shown_path(file), reply.error),
                       "stacks through it are marked incomplete; rebuild or reinstall it"));
    return;
  }
  const UnwindInfo& info = file.info.emplace(std::move(reply.info));
  log::debug(fmt::format("{}: a table of {} words", file.path, info.unwind_table.size()));
  if (!info.ocaml_version.empty() && !file.secret && ocaml_versions_.size() < 64)
    ocaml_versions_.insert(info.ocaml_version);
  if (ocaml::is_oxcaml(info.ocaml_version)) {
    warn_once(
        shown_path(file) + " was built by OxCaml, whose frame tables and runtime are not read",
        "its stacks are walked by their CFI alone, and lack inlined frames; --alloc and heap do "
        "not work on it");
  } else if (!info.ocaml_version.empty() && ocaml::release_of(info.ocaml_version) == nullptr) {
    warn_once(fmt::format("{} was built by OCaml {}, which this ocsampled does not know",
                          shown_path(file), info.ocaml_version),
              "its frame tables are used only if they agree with its CFI; upgrade ocsampled for "
              "--alloc and heap");
  } else if (!info.warning.empty()) {
    warn_once(fmt::format("the OCaml frame tables of {} are damaged or in an unknown format: {}",
                          shown_path(file), info.warning),
              "its stacks are walked by their CFI alone, and lack inlined frames; docs/ocaml.md "
              "lists the known compilers");
  }
  if (file.kind == ocaml::Kind::kBytecode) {
    warn_once(
        shown_path(file) + " runs OCaml bytecode, which shows only as the interpreter's C frames",
        "build a native executable (with dune, the .exe target instead of .bc)");
  }
  if (!store_table(file)) {
    unusable_++;
    warn_once("no room for the unwind table of " + shown_path(file),
              "stacks through it are marked incomplete until other programs exit; profile fewer "
              "programs at once");
  }
}

bool Files::store_table(CodeFile& file) {
  const bool is_for_ocaml = file.kind == ocaml::Kind::kNative || file.serves_ocaml;
  file.table = pool_.store(std::as_bytes(std::span(file.info->unwind_table)),
                           is_for_ocaml ? Pool::Priority::kOCaml : Pool::Priority::kOther);
  file.status = file.table ? OCS_WALKING : OCS_POOL_FULL;
  if (file.table) file.info->unwind_table = std::vector<std::uint32_t>();
  return file.table != nullptr;
}

bool Files::trim() {
  bool stored = false;
  bool crowded = false;
  for (const auto& [id, file] : files_) {
    if (file->status == OCS_POOL_FULL) (store_table(*file) ? stored : crowded) = true;
  }
  evict(crowded ? 0 : kMaxUnusedFiles);
  return stored;
}

void Files::evict(std::size_t max_unused) {
  const Time time = now();
  std::vector<CodeFile*> unused;
  for (const auto& [id, file] : files_) {
    if (file.use_count() == 1) {
      unused.push_back(file.get());
    } else {
      file->last_used = time;
    }
  }
  std::ranges::sort(unused, std::greater{}, &CodeFile::last_used);
  std::size_t count = 0;
  std::size_t bytes = 0;
  std::size_t table_bytes = 0;
  for (const CodeFile* file : unused) {
    bytes += file->info ? file->info->name_bytes : 0;
    table_bytes += file->table ? file->table->size * sizeof(std::uint32_t) : 0;
    if (++count <= max_unused && file->last_used + kMaxUnusedTime > time &&
        bytes <= kMaxUnusedBytes &&
        table_bytes <= std::min(kMaxUnusedTableBytes, pool_.capacity_bytes() / 4))
      continue;
    drop(*file);
    const auto indexed = by_inode_.find(key_of(file->stamp.device, file->stamp.inode, file->path));
    if (indexed != by_inode_.end() && indexed->second == file->id) by_inode_.erase(indexed);
    files_.erase(FileId{file->id});
  }
}

void Files::drop(const CodeFile& file) {
  on_drop_(file);
  if (file.loading && file.fd)
    loader_.submit(
        file.stamp.writers,
        [id = file.id](Parser& parser) {
          return parser.call({ParseRequest::Kind::kDrop, id});
        },
        nullptr);
}

void Files::for_each(const std::function<void(const CodeFile&)>& visit) const {
  for (const auto& [id, file] : files_) visit(*file);
}

void Files::drop_all() {
  by_inode_.clear();
  for (const auto& [id, file] : std::exchange(files_, {})) drop(*file);
}

void Files::warn_once(const std::string& message, const std::string& hint) {
  if (given_hints_.insert(hint).second) log::warning(Error(message, hint));
}

}  // namespace ocs
