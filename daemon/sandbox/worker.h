// The parser process, which reads ELF files in a sandbox.
#pragma once

namespace ocs {

// With this argument, the executable is a parser process whose standard input is its socket.
constexpr const char* kParserWord = "internal-parser";

// Gives up every privilege, and answers requests until the socket closes.
int run_parser();

}  // namespace ocs
