#include "symbolizer/formats/profile_file.h"

#include "symbolizer/base/text.h"
#include "symbolizer/formats/firefox.h"
#include "symbolizer/formats/flame_graph.h"
#include "symbolizer/formats/folded.h"
#include "symbolizer/formats/pprof.h"
#include "symbolizer/io/input_file.h"
#include "symbolizer/model/namesakes.h"

namespace ocs {
namespace {

Profile parse_profile(std::string text, const std::string& path) {
  if (is_pprof(text)) return read_pprof(text, std::string(base_name(path)));
  const std::string_view start =
      std::string_view(text).substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  // A leading "[" alone does not mean JSON, as folded stacks may start with a name like [unknown].
  if (starts_with_any(start, {"{", "[[", "[{", "//", "/*"})) return read_firefox(std::move(text));
  if (start.starts_with("<?xml") || text.substr(0, 4096).find('\0') != std::string_view::npos) {
    throw Error(
        "it is not a Firefox profile in JSON, a whole pprof file or folded stacks",
        "use the recording's .json.gz file; from the Firefox Profiler, download it as JSON");
  }
  return read_folded(text, std::string(base_name(path)));
}

}  // namespace

std::optional<FileFormat> format_of(std::string_view path) {
  if (path.ends_with(".pb.gz")) return FileFormat::kPprof;
  if (path.ends_with(".gz")) path.remove_suffix(3);
  if (path.ends_with(".folded")) return FileFormat::kFolded;
  if (path.ends_with(".svg")) return FileFormat::kFlameGraph;
  if (path.ends_with(".json") || path.starts_with("/dev/")) return FileFormat::kFirefox;
  return std::nullopt;
}

std::uint64_t write_profile(const Profile& profile, Measure measure, const OutputFile& file,
                            const Output& output) {
  return file.write([&](const Sink& sink) {
    switch (output.format()) {
      case FileFormat::kFirefox:
        return write_firefox(profile, sink);
      case FileFormat::kFolded:
        return write_folded(profile, measure, sink);
      case FileFormat::kFlameGraph:
        return write_flame_graph(profile, measure, sink, output.picture);
      case FileFormat::kPprof:
        return write_pprof(profile, measure, sink);
    }
  });
}

Profile read_profile(const std::string& path) {
  try {
    Profile profile = parse_profile(read_text(path, kMaxProfileBytes), path);
    separate_namesakes({&profile});
    return profile;
  } catch (const Error& error) {
    throw cannot_read(path, error,
                      "give a whole profile that ocsampled wrote, a pprof file or folded stacks");
  }
}

}  // namespace ocs
