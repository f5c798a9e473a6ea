#include "daemon/process/address_space.h"

namespace ocs {
namespace {

bool same_code(const Mapping& a, const Mapping& b) {
  return a.file == b.file && a.start - a.offset == b.start - b.offset;
}

}  // namespace

void AddressSpace::map(Mapping mapping) {
  std::vector<Mapping> added;
  for (Mapping& old : mappings_) {
    if (old.until != kForever || old.end <= mapping.start || mapping.end <= old.start) continue;
    if (same_code(old, mapping) && old.start <= mapping.start && mapping.end <= old.end) return;
    // The parts of the old mapping on either side of the new one remain, with their old start time.
    if (old.start < mapping.start) {
      added.push_back({old.start, mapping.start, old.offset, old.file, old.from});
      old.offset += mapping.start - std::exchange(old.start, mapping.start);
    }
    if (mapping.end < old.end) {
      added.push_back(
          {mapping.end, old.end, old.offset + (mapping.end - old.start), old.file, old.from});
      old.end = mapping.end;
    }
    old.until = mapping.from;
  }
  added.push_back(std::move(mapping));
  mappings_.insert(mappings_.end(), added.begin(), added.end());
  std::ranges::sort(mappings_, {}, &Mapping::start);
}

void AddressSpace::keep_only(std::span<const Mapping> present, Time time) {
  for (Mapping& mapping : mappings_) {
    const auto confirms = [&](const Mapping& other) { return same_code(mapping, other); };
    if (mapping.until == kForever && std::ranges::none_of(present, confirms)) mapping.until = time;
  }
}

AddressSpace AddressSpace::copy(Time time) const {
  AddressSpace child;
  for (const Mapping* mapping : at(time)) child.mappings_.push_back(*mapping);
  return child;
}

void AddressSpace::forget_before(Time time) {
  std::erase_if(mappings_, [&](const Mapping& mapping) { return mapping.until < time; });
}

Layout AddressSpace::at(Time time) const {
  Layout layout;
  layout.reserve(mappings_.size());
  for (const Mapping& mapping : mappings_) {
    if (mapping.from <= time && time < mapping.until) layout.push_back(&mapping);
  }
  return layout;
}

const Mapping* find_mapping(const Layout& layout, std::uint64_t address) {
  const auto found = std::ranges::upper_bound(layout, address, {}, &Mapping::end);
  return found != layout.end() && (*found)->start <= address ? *found : nullptr;
}

std::uint64_t find_gc_phase(const Layout& layout) {
  for (const Mapping* mapping : layout) {
    const std::optional<UnwindInfo>& info = mapping->file->info;
    if (!info || !info->runtime.samples_phase) continue;
    if (const auto address = info->address_of(mapping->offset, mapping->end - mapping->start))
      return mapping->start - *address + info->runtime.phase;
  }
  return 0;
}

std::vector<ocs_mapping> encode_layout(const Layout& layout) {
  std::vector<ocs_mapping> encoded;
  for (const Mapping* mapping :
       std::span(layout).first(std::min<std::size_t>(layout.size(), OCS_MAX_MAPPINGS))) {
    const CodeFile& file = *mapping->file;
    ocs_mapping& entry =
        encoded.emplace_back(ocs_mapping{mapping->start, mapping->end, 0, 0, file.status});
    if (file.status != OCS_WALKING) continue;
    if (const auto address =
            file.info->address_of(mapping->offset, mapping->end - mapping->start)) {
      entry.origin = mapping->start - *address + file.info->code.start;
      entry.table = file.table->start;
    } else {
      entry.status = OCS_NO_RULE;
    }
  }
  return encoded;
}

}  // namespace ocs
