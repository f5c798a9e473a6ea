// Finds the step, a frame size or a rule, that leads from an address to its caller.
#pragma once

#include "bpf/walker/state.h"

// `if_less` if a < b, else `otherwise`, for values below 2^63. Without a branch, a binary search is
// one path for the verifier, and has nothing to mispredict.
OCS_INLINE __u64 ocs_select_less(__u64 a, __u64 b, __u64 if_less, __u64 otherwise) {
  __s64 difference = (__s64)(a - b);
  OCS_OPAQUE(difference);
  __u64 mask = (__u64)(difference >> 63);
  OCS_OPAQUE(mask);
  return otherwise ^ ((otherwise ^ if_less) & mask);
}

OCS_INLINE const struct ocs_mapping* ocs_mapping_at(const struct ocs_walker* w, const __u32* pool,
                                                    __u64 index) {
  const __u64 words = sizeof(struct ocs_mapping) / sizeof(__u32);
  return (const struct ocs_mapping*)ocs_pool_at(pool, w->space.mappings + index * words);
}

OCS_INLINE bool ocs_maps(const struct ocs_mapping* mapping, __u64 address) {
  return address - mapping->start < mapping->end - mapping->start;
}

OCS_INLINE bool ocs_find_mapping(struct ocs_walker* w, const __u32* pool, __u64 address) {
  if (ocs_maps(&w->mapping, address)) return true;
  __u64 first = 0;
  __u64 count = w->space.count;
  if (count == 0) return false;
  for (int i = 0; i < OCS_MAPPING_BITS && count > 1; i++) {
    const __u64 half = count / 2;
    first =
        ocs_select_less(address, ocs_mapping_at(w, pool, first + half)->start, first, first + half);
    count -= half;
  }
  w->mapping = *ocs_mapping_at(w, pool, first);
  return ocs_maps(&w->mapping, address);
}

// The pool index of the last entry at or before `offset`, in the map at `map` of the current table.
// It is below *first if it lies in an earlier bucket.
OCS_INLINE __u64 ocs_find_entry(const struct ocs_walker* w, const __u32* pool, __u64 map,
                                __u64 offset, __u64* first) {
  const __u32* bucket = ocs_pool_at(pool, w->mapping.table + map + offset / OCS_BUCKET_BYTES);
  *first = (__u64)w->mapping.table + bucket[0];
  __u64 found = *first - 1;
  __u64 count = (__u64)bucket[1] - bucket[0] + 1;
  for (int i = 0; i <= OCS_BUCKET_BITS && count > 1; i++) {
    const __u64 half = count / 2;
    const __u64 at = *ocs_pool_at(pool, found + half) % OCS_BUCKET_BYTES;
    found = ocs_select_less(offset % OCS_BUCKET_BYTES, at, found, found + half);
    count -= half;
  }
  return found;
}

OCS_INLINE const struct ocs_table* ocs_current_table(const struct ocs_walker* w,
                                                     const __u32* pool) {
  return (const struct ocs_table*)ocs_pool_at(pool, w->mapping.table);
}

// The size of the OCaml frame whose call returns to `offset`, or 0.
OCS_VERIFIED_ONCE int ocs_find_frame_size(struct ocs_walker* w, __u64 offset) {
  const __u32* pool = w ? ocs_pool(w) : 0;
  if (!pool) return 0;
  const __u64 map = ocs_current_table(w, pool)->call_sites;
  if (map == 0) return 0;
  __u64 first = 0;
  const __u64 index = ocs_find_entry(w, pool, map, offset, &first);
  const __u32 entry = *ocs_pool_at(pool, index);
  if (index < first || (entry ^ offset) % OCS_BUCKET_BYTES != 0) return 0;
  return (int)(entry >> OCS_BUCKET_BITS);
}

// The pool index of the rule for `offset`. Every table has a row at 0.
OCS_VERIFIED_ONCE int ocs_find_rule(struct ocs_walker* w, __u64 offset) {
  const __u32* pool = w ? ocs_pool(w) : 0;
  if (!pool) return 0;
  const struct ocs_table* table = ocs_current_table(w, pool);
  __u64 first = 0;
  const __u32 entry = *ocs_pool_at(pool, ocs_find_entry(w, pool, table->rows, offset, &first));
  const __u32 words = sizeof(struct ocs_rule) / sizeof(__u32);
  return (int)(w->mapping.table + table->rules + (entry >> OCS_BUCKET_BITS) * words);
}

// The step for the frame that is running the instruction at `address`. Returns 0 if the walk ends.
OCS_INLINE __u32 ocs_find_step(struct ocs_walker* w, const __u32* pool, __u64 address) {
  if (address >> OCS_ADDRESS_BITS || !ocs_find_mapping(w, pool, address)) {
    w->status = OCS_UNKNOWN_CODE;
    return 0;
  }
  const __u64 offset = address - w->mapping.origin;
  w->status = w->mapping.status;
  if (w->status != OCS_WALKING) return 0;
  if (offset / OCS_BUCKET_BYTES >= ocs_current_table(w, pool)->buckets) {
    w->status = OCS_NO_RULE;
    return 0;
  }
  // A descriptor describes its frame during the call only.
  const __u32 size = w->interrupted ? 0 : (__u32)ocs_find_frame_size(w, offset);
  return size != 0 ? size : (__u32)ocs_find_rule(w, offset) | OCS_STEP_RULE;
}
