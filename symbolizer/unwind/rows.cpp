#include "symbolizer/unwind/rows.h"

#include <utility>

namespace ocs {

void Rows::append(Address start, const Rule& rule) { append({start, intern(rule)}); }

void Rows::append(Row row) {
  if (!rows_.empty() && rows_.back().start == row.start) rows_.pop_back();
  if (rows_.empty() || rows_.back().rule != row.rule) rows_.push_back(row);
}

std::uint32_t Rows::intern(const Rule& rule) {
  const auto [entry, added] = indexes_.try_emplace(rule, static_cast<std::uint32_t>(rules_.size()));
  if (added) rules_.push_back(rule);
  return entry->second;
}

void Rows::apply(std::vector<Patch> patches) {
  if (patches.empty()) return;
  std::ranges::stable_sort(patches, {}, [](const Patch& patch) { return patch.range.start; });
  const std::vector<Row> old = std::exchange(rows_, {});
  rows_.reserve(old.size() + 2 * patches.size());
  auto next = old.begin();
  Address patched_to = 0;
  for (const auto& [range, rule] : patches) {
    const Address start = std::max(range.start, patched_to);
    if (start >= range.end) continue;
    for (; next != old.end() && next->start < start; ++next) append(*next);
    append(start, rule);
    while (next != old.end() && next->start <= range.end) ++next;
    append({range.end, std::prev(next)->rule});
    patched_to = range.end;
  }
  for (; next != old.end(); ++next) append(*next);
}

const Rule& Rows::at(Address address) const {
  return rules_[std::prev(std::ranges::upper_bound(rows_, address, {}, &Row::start))->rule];
}

}  // namespace ocs
