// Looks up an address in the unwind tables. The result is a step, which leads to the caller: either
// an OCaml frame's size or an unwind rule.
#pragma once

#include "bpf/walker/state.h"

// Returns `if_less` if a < b, else `otherwise`, for values below 2^63. Without a branch, a binary
// search is one path for the verifier, and has nothing to mispredict.
OCS_INLINE __u64 ocs_select_less(__u64 a, __u64 b, __u64 if_less, __u64 otherwise) {
  __s64 difference = (__s64)(a - b);
  OCS_OPAQUE(difference);
  __u64 mask = (__u64)(difference >> 63);
  OCS_OPAQUE(mask);
  return otherwise ^ ((otherwise ^ if_less) & mask);
}

OCS_INLINE const struct ocs_mapping* ocs_mapping_at(struct ocs_walker* w, __u64 index) {
  return (const struct ocs_mapping*)ocs_pool_line(w, w->space.mappings + index * OCS_LINE_WORDS);
}

OCS_INLINE bool ocs_maps(const struct ocs_mapping* mapping, __u64 address) {
  return address - mapping->start < mapping->end - mapping->start;
}

OCS_INLINE bool ocs_find_mapping(struct ocs_walker* w, __u64 address) {
  if (ocs_maps(&w->mapping, address)) return true;
  __u64 first = 0;
  __u64 count = w->space.count;
  if (count == 0) return false;
  // A counter has 64 bits, as the verifier of Linux 6.1 forgets a narrower one that is spilled.
  for (__u64 i = 0; i < OCS_MAPPING_BITS && count > 1; i++) {
    const __u64 half = count / 2;
    const struct ocs_mapping* middle = ocs_mapping_at(w, first + half);
    if (!middle) return false;
    first = ocs_select_less(address, middle->start, first, first + half);
    count -= half;
  }
  const struct ocs_mapping* found = ocs_mapping_at(w, first);
  if (!found) return false;
  w->mapping = *found;
  return ocs_maps(&w->mapping, address);
}

// Reads the word at `offset` in the current mapping's unwind table, or ends the walk.
OCS_INLINE bool ocs_read_table(struct ocs_walker* w, __u64 offset, __u32* word) {
  __u64 index = w->mapping.table + offset;
  const __u32* line = ocs_pool_line(w, index);
  if (!line) return false;
  OCS_OPAQUE(index);
  *word = line[index & (OCS_LINE_WORDS - 1)];
  return true;
}

// Searches the map (call sites or rows) at word `map` of the current unwind table, and returns the
// value of the last entry at or before `offset`. With `exact`, only an entry at `offset` counts,
// and the result is otherwise 0.
OCS_VERIFIED_ONCE int ocs_find_entry(struct ocs_walker* w, __u64 map, __u64 offset, __u64 exact) {
  const __u64 slot = map + offset / OCS_INDEX_SLOT_BYTES;
  __u32 first = 0;
  __u32 end = 0;
  __u32 entry = 0;
  if (!w || !ocs_read_table(w, slot, &first) || !ocs_read_table(w, slot + 1, &end)) return 0;
  // The binary search includes the entry just before the index slot's first, which may still apply.
  __u64 found = (__u64)first - 1;
  __u64 count = (__u64)end - first + 1;
  for (__u64 i = 0; i <= OCS_INDEX_SLOT_BITS && count > 1; i++) {
    const __u64 half = count / 2;
    if (!ocs_read_table(w, found + half, &entry)) return 0;
    found = ocs_select_less(offset % OCS_INDEX_SLOT_BYTES, entry % OCS_INDEX_SLOT_BYTES, found,
                            found + half);
    count -= half;
  }
  if (!ocs_read_table(w, found, &entry)) return 0;
  if (exact && (found < first || (entry ^ offset) % OCS_INDEX_SLOT_BYTES != 0)) return 0;
  return (int)(entry >> OCS_INDEX_SLOT_BITS);
}

// Returns the frame size or unwind rule for the instruction at `address`, or 0 if the walk ends. A
// frame descriptor holds only during its call, so an interrupted frame `needs_rule`.
OCS_VERIFIED_ONCE __u32 ocs_find_step(struct ocs_walker* w, __u64 address, __u64 needs_rule) {
  if (!w) return 0;
  if (address >> OCS_ADDRESS_BITS || !ocs_find_mapping(w, address)) {
    w->status = OCS_UNKNOWN_CODE;
    return 0;
  }
  const __u64 offset = address - w->mapping.origin;
  w->status = w->mapping.status;
  if (w->status != OCS_WALKING) return 0;
  const struct ocs_table* table = (const struct ocs_table*)ocs_pool_line(w, w->mapping.table);
  if (!table) return 0;
  if (offset / OCS_INDEX_SLOT_BYTES >= table->index_slots) {
    w->status = OCS_NO_RULE;
    return 0;
  }
  __u32 step = needs_rule || table->call_sites == 0
                   ? 0
                   : (__u32)ocs_find_entry(w, table->call_sites, offset, true);
  if (step == 0) {
    // The search for a row cannot fail, as every unwind table has a row at address 0.
    const __u32 rule = (__u32)ocs_find_entry(w, table->rows, offset, false);
    step = (w->mapping.table + table->rules + rule * OCS_LINE_WORDS) | OCS_STEP_RULE;
  }
  return w->status == OCS_WALKING ? step : 0;
}

// Returns the role of the function that has `address`, or -1 if no unwind table has that address.
OCS_VERIFIED_ONCE int ocs_find_role(struct ocs_walker* w, __u64 address) {
  if (!w) return -1;
  const __u32 status = w->status;
  // The complement of an address is no return address, so the two kinds can share the cache.
  struct ocs_cached_step* cached = ocs_cache_slot(w, ~address);
  if (cached->pc != ~address || cached->serial != w->space.serial) {
    cached->step = ocs_find_step(w, address, true);
    cached->pc = ~address;
    cached->serial = cached->step == 0 ? 0 : w->space.serial;
  }
  const struct ocs_rule* rule =
      cached->step == 0 ? 0
                        : (const struct ocs_rule*)ocs_pool_line(w, cached->step - OCS_STEP_RULE);
  w->status = status;
  return rule ? rule->role : -1;
}
