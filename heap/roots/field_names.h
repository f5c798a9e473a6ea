// Finds the source names of a compilation unit's globals, which have no symbols. The unit's
// top-level code stores each global after the call or allocation that made it, and the debug record
// of that call has the name.
#pragma once

#include <functional>

#include "heap/program.h"
#include "symbolizer/binary/binary.h"

namespace ocs::heap {

// Returns the address and definition of each global of `module` whose definition is certain. The
// name is empty if only the file and line are. `entry` is the module's top-level code, and `load`
// reads a slot of the global offset table.
[[nodiscard]] std::vector<std::pair<Address, GlobalDefinition>> name_fields(
    const Binary& binary, CodeImage& code, AddressRange entry, const std::string& module,
    const std::function<Address(Address)>& load);

}  // namespace ocs::heap
