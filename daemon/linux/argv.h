// Makes the argv array for exec and posix_spawn. The array points into the caller's strings.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace ocs {

[[nodiscard]] inline std::vector<char*> argv_of(std::span<std::string> words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace ocs
