#include "daemon/code/downloaded_names.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "daemon/code/downloader.h"
#include "daemon/linux/log.h"
#include "daemon/model/settings.h"
#include "daemon/sandbox/parser.h"
#include "symbolizer/base/text.h"

namespace ocs {
namespace {

bool has_no_symbol(const Location& location, const Library& library) {
  return is_named_by_address(location.frames.front().function, library.path);
}

std::uint64_t file_offset_of(const Location& location, const Outline& outline) {
  const Address address = outline.segments.front().range.start + location.address;
  for (const Segment& segment : outline.segments) {
    if (segment.range.contains(address)) return address - segment.range.start + segment.offset;
  }
  return 0;
}

void name_again(const Library& library, std::span<Location* const> locations,
                Downloader& downloader) {
  using Kind = ParseRequest::Kind;
  const Fd debug_file = downloader.download(library.build_id, Downloader::Part::kDebugFile);
  if (!debug_file) return;
  // The file may have been replaced, or have been in a container.
  Parser parser(Settings().parser_timeout);
  ParseRequest request{Kind::kLoad, FileId{1}};
  Outline outline =
      parser.call(request, Fd(open(library.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)).get())
          .outline;
  if (outline.build_id != library.build_id) {
    request.file = FileId{2};
    outline = parser
                  .call(request,
                        downloader.download(library.build_id, Downloader::Part::kExecutable).get())
                  .outline;
  }
  if (outline.build_id != library.build_id || outline.segments.empty()) return;

  request.kind = Kind::kName;
  request.file_is_unchanged = true;
  request.file_name = base_name(library.path);
  for (const Location* location : locations)
    request.offsets.push_back(file_offset_of(*location, outline));
  std::vector<Location> named = parser.call(request, -1, {&debug_file, 1}).locations;
  for (std::size_t i = 0; i < named.size(); i++) {
    if (locations[i]->observed == Activity::kDomainSync) named[i].observed = Activity::kDomainSync;
    *locations[i] = std::move(named[i]);
  }
}

}  // namespace

void add_downloaded_names(Batch& batch) try {
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (servers == nullptr || *servers == '\0') return;
  // A named OCaml frame stays as it is, since it may have the line of one block of an allocation.
  std::map<FileId, std::vector<Location*>> by_file;
  for (auto& [key, frame] : batch.frames) {
    const Library& library = batch.files.at(frame.file).library;
    if (!library.build_id.empty() && frame.location.function.size() != 0 &&
        (frame.location.role != Role::kOCaml || has_no_symbol(frame.location, library)))
      by_file[frame.file].push_back(&frame.location);
  }
  Downloader downloader;
  for (const auto& [file, locations] : by_file) {
    const Library& library = batch.files.at(file).library;
    if (!library.path.starts_with('/') ||
        std::ranges::none_of(locations,
                             [&](const Location* each) { return has_no_symbol(*each, library); }))
      continue;
    log::info(fmt::format("ocsampled: asking debuginfod for the symbols of {}", library.path));
    name_again(library, locations, downloader);
  }
} catch (const Error& error) {
  log::warning(Error(fmt::format("cannot download debug symbols: {}", error.what()), error.hint()));
}

}  // namespace ocs
