#include "daemon/files/open_files.h"

#include <elf.h>

#include "daemon/access/open_mapping.h"

namespace ocs {

std::vector<CodeMapping> expected_files_of(const std::string& program) {
  const auto self = static_cast<Pid>(getpid());
  std::vector<CodeMapping> files = proc::code_mappings(self);
  std::erase_if(files, [](const CodeMapping& mapping) {
    return mapping.path.find("/ld-linux") == std::string::npos &&
           mapping.path.find("/libc.so") == std::string::npos;
  });
  std::error_code ignored;
  const std::string path = std::filesystem::canonical(program, ignored);
  const Fd fd = open_regular(find_file(path));
  std::string magic(SELFMAG, '\0');
  if (pread(fd.get(), magic.data(), SELFMAG, 0) != SELFMAG || magic != ELFMAG) return files;
  const FileStamp stamp = stamp_of(fd);
  files.push_back({.thread = self, .device = stamp.device, .inode = stamp.inode, .path = path});
  return files;
}

OpenResult OpenFiles::keep(OpenedFile opened) {
  if (opened.result.error != 0) return opened.result;
  std::erase_if(roots_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<const Fd> root;
  if (opened.root) {
    root = roots_[opened.root_identity].lock();
    if (!root) roots_[opened.root_identity] = root = std::make_shared<Fd>(std::move(opened.root));
  }
  const FileStamp& stamp = opened.result.stamp;
  const auto handle = std::make_shared<const Fd>(std::move(opened.handle));
  files_[opened.result.file] = {handle,
                                stamp,
                                {stamp.writers, opened.is_remote ? stamp.device : 0},
                                {.path = opened.path, .owner = stamp.writers.owner, .root = root},
                                std::make_shared<CachedFile>(handle, cache_)};
  return opened.result;
}

std::optional<OpenResult> OpenFiles::open(FileId id, const CodeMapping& mapping, Time time) {
  std::optional<OpenedFile> opened = opener_.open(id, mapping, time);
  return opened ? std::optional(keep(std::move(*opened))) : std::nullopt;
}

std::vector<OpenResult> OpenFiles::take_slow_opens() {
  std::vector<OpenResult> results;
  for (OpenedFile& opened : opener_.take_finished()) results.push_back(keep(std::move(opened)));
  return results;
}

bool OpenFiles::is_unchanged(FileId id, Time since) const {
  const File& file = files_.at(id);
  return stamp_of(*file.handle).has_content_of(file.stamp) && !modified_since(file.stamp, since);
}

void OpenFiles::close(FileId id) {
  opener_.cancel(id);
  const auto file = files_.extract(id);
  if (!file || !file.mapped().is_loaded) return;
  parsers_.submit(file.mapped().parser, [id](Parser& parser) {
    std::ignore = parser.call({ParseRequest::Kind::kDrop, id});
    return std::nullopt;
  });
}

void OpenFiles::parse(ParseJob job) {
  ParseRequest& request = job.request;
  File& file = files_.at(request.file);
  if (request.kind == ParseRequest::Kind::kLoad) {
    file.is_loaded = true;
    loads_[job.number] = request.file;
  } else if (request.kind == ParseRequest::Kind::kName) {
    request.file_is_unchanged = is_unchanged(request.file, 0);
  }
  const auto run = [number = job.number, request = std::move(request), handle = file.handle,
                    cached = file.cached,
                    search = DebugFileSearch(file.identity, debug_directories_, access_)](
                       Parser& parser) {
    switch (request.kind) {
      case ParseRequest::Kind::kLoad:
        return ParseResult{number, cached->load(parser, request.file)};
      case ParseRequest::Kind::kName:
        return ParseResult{number, cached->name(parser, request, [&] { return search.open(); })};
      default:
        return ParseResult{number, parser.call(request, *handle)};
    }
  };
  parsers_.submit(file.parser, run, job.urgent);
}

std::vector<ParseResult> OpenFiles::take_parse_results() {
  std::vector<ParseResult> results = parsers_.take_results();
  for (const auto& [number, reply] : results) {
    const auto load = loads_.extract(number);
    if (!load || !files_.contains(load.mapped())) continue;
    StrippedFile& identity = files_.at(load.mapped()).identity;
    identity.build_id = reply.info.build_id;
    identity.debug_link = reply.info.debug_link.name;
  }
  return results;
}

}  // namespace ocs
