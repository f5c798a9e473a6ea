#include "daemon/pipeline/assembler.h"

namespace ocs {
namespace {

// This is room for the final stacks of over 100 threads, and few are exiting at once.
constexpr std::size_t kMaxFinalBytes = 4 << 20;

void append_tokens(Bytes record, std::vector<std::uint64_t>& tokens) {
  const Bytes bytes = record.subspan(offsetof(ocs_sample, tokens));
  const std::size_t before = tokens.size();
  tokens.resize(before + bytes.size() / sizeof(std::uint64_t));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(tokens).subspan(before)).begin());
}

}  // namespace

std::vector<std::uint64_t>& Assembler::tokens_for(const ocs_header& header) {
  Chunks& chunks = chunks_[header.tid];
  if (std::exchange(chunks.time, header.time) != header.time) chunks.tokens.clear();
  return chunks.tokens;
}

Snapshot& Assembler::snapshot_for(const ocs_header& header) {
  auto& snapshot = snapshots_[{header.time, header.tid}];
  if (!snapshot) snapshot = std::make_shared<Snapshot>();
  snapshot->header = header;
  return *snapshot;
}

std::shared_ptr<const Snapshot> Assembler::take_snapshot(const ocs_header& header) {
  auto node = snapshots_.extract({header.time, header.tid});
  return node ? std::move(node.mapped()) : nullptr;
}

std::optional<Walk> Assembler::add(Bytes record) {
  ByteReader reader(record);
  const auto header = reader.read<ocs_header>();
  switch (header.type) {
    case OCS_RECORD_SAMPLE:
      return finish_sample(record);
    case OCS_RECORD_TOKENS:
      append_tokens(record, tokens_for(header));
      break;
    case OCS_RECORD_PAGE: {
      const auto address = reader.read<std::uint64_t>();
      std::ranges::copy(reader.take(OCS_PAGE_SIZE), snapshot_for(header).pages[address].begin());
      break;
    }
    case OCS_RECORD_REGISTERS:
    case OCS_RECORD_FINAL_STACK:
      snapshot_for(header).registers = reader.read<ocs_registers>();
      if (header.type == OCS_RECORD_FINAL_STACK) keep_final_stack(take_snapshot(header));
      break;
    case OCS_RECORD_EXEC:
      drop_final_stack(header.tid);
      break;
    default:
      break;
  }
  return std::nullopt;
}

Walk Assembler::finish_sample(Bytes record) {
  ocs_sample sample;  // Its tokens, which are most of it, are not copied.
  std::memcpy(&sample, ByteReader(record).take(offsetof(ocs_sample, tokens)).data(),
              offsetof(ocs_sample, tokens));
  const ocs_header& header = sample.header;
  append_tokens(record, tokens_for(header));
  Walk walk{.header = header,
            .as_of = sample.as_of,
            .weight = sample.weight,
            .status = static_cast<ocs_status>(sample.status),
            .thread_name = std::string(sample.name, strnlen(sample.name, sizeof sample.name)),
            .tokens = std::move(chunks_.extract(header.tid).mapped().tokens),
            .snapshot = take_snapshot(header),
            .domain_state = sample.domain_state,
            .young_pointer = sample.young_pointer,
            .value = sample.value,
            .series = kSeriesIds.at(sample.series),
            .labels = static_cast<Labels>(sample.labels),
            .detail = sample.detail,
            .queued = sample.queued};
  if (walk.status == OCS_NO_USER_STACK) {
    const auto final_stack = final_stacks_.find(header.tid);
    if (final_stack != final_stacks_.end() && final_stack->second->header.pid == header.pid)
      walk.snapshot = final_stack->second;
  }
  if (walk.snapshot) {
    const auto is_user = [](std::uint64_t token) { return ocs_token_tag(token) != OCS_TAG_KERNEL; };
    walk.tokens.erase(std::ranges::find_if(walk.tokens, is_user), walk.tokens.end());
  }
  return walk;
}

void Assembler::keep_final_stack(std::shared_ptr<const Snapshot> snapshot) {
  const ocs_header header = snapshot->header;
  drop_final_stack(header.tid);
  final_bytes_ += snapshot->bytes();
  final_stacks_[header.tid] = std::move(snapshot);
  final_order_.emplace_back(header.time, header.tid);
  constexpr std::size_t kMaxFinalStacks = kMaxFinalBytes / OCS_PAGE_SIZE;
  for (; final_bytes_ > kMaxFinalBytes || final_order_.size() > kMaxFinalStacks;
       final_order_.pop_front()) {
    const auto [time, thread] = final_order_.front();
    if (final_stacks_.contains(thread) && final_stacks_[thread]->header.time == time)
      drop_final_stack(thread);
  }
}

void Assembler::drop_final_stack(Pid thread) {
  if (const auto node = final_stacks_.extract(thread)) final_bytes_ -= node.mapped()->bytes();
}

void Assembler::forget_before(Time time) {
  snapshots_.erase(snapshots_.begin(), snapshots_.lower_bound({time, 0}));
  // A missing page only marks a stack, but missing tokens would falsify one, so they are kept
  // longer. A thread's next sample clears them anyway.
  std::erase_if(chunks_,
                [&](const auto& entry) { return entry.second.time + 60 * kSecond < time; });
}

}  // namespace ocs
