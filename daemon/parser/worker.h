#pragma once

namespace ocs {

// The word that makes this executable a parser process, with its socket as standard input.
constexpr const char* kParserWord = "internal-parser";

// Gives up every privilege, and answers requests until the socket closes.
int run_parser();

}  // namespace ocs
