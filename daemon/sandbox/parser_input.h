// The files that go to the parser with a request.
#pragma once

#include <string>
#include <vector>

#include "daemon/linux/channel.h"
#include "daemon/model/parse_messages.h"

namespace ocs {

struct ParserInput {
  struct Entry {
    Fd fd{};
    std::string name{};
  };

  Fd file{};
  // The parser adds to the cache only while the file's ctime is `changed`.
  std::uint64_t changed = 0;
  Entry binary_entry{};
  Entry names_entry{};
  std::vector<Fd> debug_files{};
  // With a `digest`, the binary is parsed from a private copy, and stored only if that matches.
  std::string digest{};
};

void send_request(const Channel& channel, const ParseRequest& request, const ParserInput& input,
                  Time deadline);
[[nodiscard]] std::pair<ParseRequest, ParserInput> receive_request(Channel& channel);

}  // namespace ocs
