// A profile in any of its formats.
#pragma once

#include <optional>

#include "symbolizer/analysis/weights.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

enum class FileFormat { kFirefox, kFolded, kFlameGraph, kPprof };

constexpr const char* kFormatEndings = ".json.gz, .json, .folded, .svg or .pb.gz";
constexpr std::size_t kMaxProfileBytes = 512 << 20;

// Goes by the ending of the name. A device or pipe under /dev gets Firefox JSON.
[[nodiscard]] std::optional<FileFormat> format_of(std::string_view path);

// Where a profile goes, and in what form.
struct Output {
  std::string path;
  std::optional<FileFormat> chosen_format{};
  bool keeps_glue = false;  // Only a flame graph leaves that out.

  [[nodiscard]] FileFormat format() const {
    return chosen_format.value_or(format_of(path).value_or(FileFormat::kFirefox));
  }
};

// `measure` matters to the formats that hold only one. Returns the size of the file.
std::uint64_t write_profile(const Profile& profile, Measure measure, const OutputFile& file,
                            const Output& output = {});

// Reads Firefox JSON or folded stacks, which it tells apart by their contents.
[[nodiscard]] Profile read_profile(const std::string& path);

}  // namespace ocs
