// Reads the headers and notes of an ELF core file, as the kernel or gdb's gcore writes it.
#pragma once

#include <functional>
#include <string>

#include "heap/image.h"

namespace ocs::heap {

struct CoreFile {
  struct Segment {
    AddressRange range;  // `range` covers only the memory whose contents are in the file.
    std::uint64_t offset;
  };
  // A mapping of a file that may hold code. A core file has only the first page of such a file.
  struct CodeFile {
    AddressRange range;
    std::uint64_t offset = 0;
    std::string path;
    Address first_page = 0;
  };

  std::vector<Segment> segments;  // The segments and the mappings are sorted and disjoint.
  std::vector<MappedRange> mappings;
  std::vector<CodeFile> code;
  std::vector<ThreadState> threads;
  std::uint32_t pid = 0;
  std::string program;
  std::string command;
};

// A FileReader returns the bytes at an offset of a file, or fewer at its end.
using FileReader = std::function<std::vector<std::byte>(std::uint64_t offset, std::size_t size)>;

// Throws unless the file is a whole core file for our processor.
[[nodiscard]] CoreFile parse_core_file(const FileReader& read, std::uint64_t file_bytes);

}  // namespace ocs::heap
