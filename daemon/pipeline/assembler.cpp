#include "daemon/pipeline/assembler.h"

namespace ocs {
namespace {

// The stack copies taken at exit or exec get room for over 100 threads, as few exit at once.
constexpr std::size_t kMaxFinalBytes = 4 << 20;

void append_tokens(Bytes record, std::vector<std::uint64_t>& tokens) {
  const Bytes bytes = record.subspan(offsetof(ocs_sample, tokens));
  const std::size_t before = tokens.size();
  tokens.resize(before + bytes.size() / sizeof(std::uint64_t));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(tokens).subspan(before)).begin());
}

}  // namespace

// Adds a record's tokens to those of its sample, and returns the sample's entry in `chunks_`.
Assembler::ChunkMap::iterator Assembler::add_tokens(Bytes record) {
  const auto header = ByteReader(record).read<ocs_header>();
  const auto series =
      ByteReader(record.subspan(offsetof(ocs_sample, series))).read<std::uint16_t>();
  const auto entry = chunks_.try_emplace({header.tid, series}).first;
  Chunks& chunks = entry->second;
  if (std::exchange(chunks.time, header.time) != header.time) chunks.tokens.clear();
  append_tokens(record, chunks.tokens);
  return entry;
}

StackCopy& Assembler::stack_copy_for(const ocs_header& header) {
  auto& stack_copy = stack_copies_[{header.time, header.tid}];
  if (!stack_copy) stack_copy = std::make_shared<StackCopy>();
  stack_copy->header = header;
  return *stack_copy;
}

std::shared_ptr<const StackCopy> Assembler::take_stack_copy(const ocs_header& header) {
  auto node = stack_copies_.extract({header.time, header.tid});
  return node ? std::move(node.mapped()) : nullptr;
}

std::optional<Walk> Assembler::add(Bytes record) {
  ByteReader reader(record);
  const auto header = reader.read<ocs_header>();
  switch (header.type) {
    case OCS_RECORD_SAMPLE:
      return finish_sample(record);
    case OCS_RECORD_TOKENS:
      add_tokens(record);
      break;
    case OCS_RECORD_PAGE: {
      const auto address = reader.read<std::uint64_t>();
      std::ranges::copy(reader.take(OCS_PAGE_SIZE), stack_copy_for(header).pages[address].begin());
      break;
    }
    case OCS_RECORD_REGISTERS:
    case OCS_RECORD_FINAL_STACK:
      stack_copy_for(header).registers = reader.read<ocs_registers>();
      if (header.type == OCS_RECORD_FINAL_STACK) keep_final_stack(take_stack_copy(header));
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
  // Only the fields before `tokens`, which is most of an ocs_sample, are copied.
  ocs_sample sample;
  std::memcpy(&sample, ByteReader(record).take(offsetof(ocs_sample, tokens)).data(),
              offsetof(ocs_sample, tokens));
  const ocs_header& header = sample.header;
  Walk walk{.header = header,
            .as_of = sample.as_of,
            .weight = sample.weight,
            .status = static_cast<ocs_status>(sample.status),
            .thread_name = std::string(sample.name, strnlen(sample.name, sizeof sample.name)),
            .tokens = std::move(chunks_.extract(add_tokens(record)).mapped().tokens),
            .stack_copy = take_stack_copy(header),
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
      walk.stack_copy = final_stack->second;
  }
  if (walk.stack_copy) {
    const auto is_user = [](std::uint64_t token) { return ocs_token_tag(token) != OCS_TAG_KERNEL; };
    walk.tokens.erase(std::ranges::find_if(walk.tokens, is_user), walk.tokens.end());
  }
  return walk;
}

void Assembler::keep_final_stack(std::shared_ptr<const StackCopy> stack_copy) {
  const ocs_header header = stack_copy->header;
  drop_final_stack(header.tid);
  final_bytes_ += stack_copy->bytes();
  final_stacks_[header.tid] = std::move(stack_copy);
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
  stack_copies_.erase(stack_copies_.begin(), stack_copies_.lower_bound({time, 0}));
  // A missing stack page only marks a stack as incomplete, but missing tokens would give a wrong
  // stack, so tokens are kept a minute longer. A thread's next sample clears them anyway.
  std::erase_if(chunks_,
                [&](const auto& entry) { return entry.second.time + 60 * kSecond < time; });
}

}  // namespace ocs
