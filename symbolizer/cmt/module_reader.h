// Copies a unit's structure or signature, with all the modules in it, into a Unit.
#pragma once

#include "symbolizer/cmt/type_reader.h"

namespace ocs::cmt {

// `structure` is a Typedtree.structure, and `signature` a Types.signature.
void read_structure(TypeReader& reader, Value structure);
void read_signature(TypeReader& reader, Value signature);

}  // namespace ocs::cmt
