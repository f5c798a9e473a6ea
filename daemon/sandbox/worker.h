// The parser process, which reads ELF files in a sandbox.
#pragma once

namespace ocs {

// The argument that makes ocsampled run as a parser process, with its socket as standard input.
constexpr const char* kParserArgument = "internal-parser";

// Gives up every privilege, and answers requests until the socket closes.
int run_parser();

}  // namespace ocs
