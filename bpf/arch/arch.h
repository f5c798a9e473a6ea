// Includes all that the stack walker knows about the processor and its Linux ABI. Each processor's
// header defines the same names.
#pragma once

#ifdef OCS_ARM64
#include "bpf/arch/arm64.h"
#else
#include "bpf/arch/x86_64.h"
#endif
