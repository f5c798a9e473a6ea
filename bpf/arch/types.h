// The types and macros that let one source compile both as BPF C and as userspace C++.
#pragma once

#include <linux/types.h>

#ifdef __cplusplus
#define OCS_ASSERT_SIZE(type, bytes) static_assert(sizeof(type) == (bytes))
#else
#include <stdbool.h>
#define OCS_ASSERT_SIZE(type, bytes) _Static_assert(sizeof(type) == (bytes), #type)
#endif

#define OCS_INLINE static inline __attribute__((always_inline))

#ifdef __bpf__
// OCS_VERIFIED_ONCE makes a global BPF function, which the verifier checks once however often it is
// called. Such a function must test its pointer arguments for null, and return a scalar.
#define OCS_VERIFIED_ONCE __attribute__((noinline))
// OCS_OPAQUE hides a value from the optimiser, so that it keeps a bounds check that it can prove
// redundant and the verifier cannot.
#define OCS_OPAQUE(variable) asm volatile("" : "+r"(variable))
#define OCS_UNROLLED _Pragma("unroll")
#define OCS_ROLLED _Pragma("nounroll")
#else
#define OCS_UNROLLED
#define OCS_VERIFIED_ONCE static inline
#define OCS_OPAQUE(variable) ((void)0)
#endif
