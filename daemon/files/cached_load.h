// Has the parser load a file, and takes the file's unwind table from the cache if it is there.
#pragma once

#include "daemon/files/cache.h"
#include "daemon/model/code_mapping.h"
#include "daemon/sandbox/parser.h"

namespace ocs {

[[nodiscard]] ParseReply load_with_cache(Parser& parser, Cache& cache, FileId id,
                                         const FileStamp& stamp,
                                         const std::function<ParserInput()>& open);

}  // namespace ocs
