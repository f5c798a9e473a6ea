// Names the fields of a unit's static blocks. No symbol does, but the unit's top-level code stores
// each value after the call or allocation that made it, and that has a debug record.
#pragma once

#include <functional>

#include "symbolizer/binary/binary.h"

namespace ocs::heap {

// `entry` is the top-level code of `module`, and `load` reads the global offset table. A field that
// is not in the result has no name that is sure to be right.
[[nodiscard]] std::vector<std::pair<Address, std::string>> name_fields(
    const Binary& binary, CodeImage& code, AddressRange entry, const std::string& module,
    const std::function<Address(Address)>& load);

}  // namespace ocs::heap
