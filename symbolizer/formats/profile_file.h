// Reads and writes a profile file in any of the supported formats.
#pragma once

#include <optional>

#include "symbolizer/analysis/call_tree.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

enum class FileFormat { kFirefox, kFolded, kFlameGraph, kPprof };

constexpr const char* kFormatEndings = ".json.gz, .json, .folded, .svg or .pb.gz";
constexpr std::size_t kMaxProfileBytes = 512 << 20;

// Returns the format that a path's extension implies. A path under /dev gets Firefox JSON.
[[nodiscard]] std::optional<FileFormat> format_of(std::string_view path);

// The path and format in which a profile is to be written.
struct Output {
  std::string path;
  std::optional<FileFormat> chosen_format{};
  CallTree::Detail picture{.glue = false,
                           .recursion = false};  // The other formats have every frame.

  [[nodiscard]] FileFormat format() const {
    return chosen_format.value_or(format_of(path).value_or(FileFormat::kFirefox));
  }
};

// Writes the profile, and returns the file's size. `measure` matters to the formats that hold only
// one, and is pprof's default.
std::uint64_t write_profile(const Profile& profile, Measure measure, const OutputFile& file,
                            const Output& output = {});

// Reads a file of Firefox JSON, pprof or folded stacks, and tells them apart by their contents.
[[nodiscard]] Profile read_profile(const std::string& path);

}  // namespace ocs
