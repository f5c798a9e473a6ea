#include "heap/tasks/promises.h"

#include "bpf/abi/lwt.h"

namespace ocs::heap {
namespace {

// The fields of a node of an Lwt_sequence. The head of the ring has only the first two.
constexpr std::size_t kSequenceNext = 1;
constexpr std::size_t kSequenceHeadSize = 2;
constexpr std::size_t kSequenceNodeSize = 4;
constexpr Word kTrue = 3;

// A block of the heap or of static data. The view of any other value has no fields.
struct BlockView {
  std::uint8_t tag = ocaml::kAbstractTag;
  std::span<const Word> fields{};

  [[nodiscard]] bool is(std::uint8_t expected_tag, std::size_t size) const {
    return tag == expected_tag && fields.size() == size;
  }
  [[nodiscard]] bool is_function() const {
    return (tag == ocaml::kClosureTag || tag == ocaml::kInfixTag) && fields.size() >= 2;
  }
};

class PromiseReader {
 public:
  explicit PromiseReader(Blocks& blocks)
      : blocks_(blocks), program_(blocks.program), budget_(8 * blocks.memory.words.size()) {}

  void add_block(Block block) {
    const BlockView view{blocks_.header(block).tag(), blocks_.fields(block)};
    if (view.is(OCS_LWT_PENDING, 1)) add_waiters(view_of(view.fields[0]));
    // A locked Lwt_mutex.t is a boolean and a sequence, and an Lwt_mvar.t a value and two
    // sequences.
    if (view.is(0, 2) && view.fields[0] == kTrue) name_queue(view.fields[1], "a mutex");
    if (view.is(0, 3) && is_queue(view.fields[1]) && is_queue(view.fields[2])) {
      for (const Word queue : view.fields.subspan(1)) name_queue(queue, "an mvar");
    }
  }

  std::vector<PendingPromise> finish() {
    std::vector<PendingPromise> promises(waiters_.size());
    for (std::size_t i = 0; i < promises.size(); i++) {
      const std::span<const Word> waiters = waiters_[i];
      if (!ocaml::is_integer(waiters[OCS_LWT_HOW_TO_CANCEL]))
        promises[i].event = "a callback that is running or due";
      for_each_node(waiters[OCS_LWT_CALLBACKS],
                    [&](BlockView node) { add_callback(node, promises[i]); });
      for_each_node(waiters[OCS_LWT_CANCEL_CALLBACKS],
                    [&](BlockView node) { add_canceller(node, promises[i]); });
    }
    return promises;
  }

 private:
  [[nodiscard]] BlockView view_of(Word value) const {
    if (!ocaml::is_pointer(value)) return {};
    ocaml::Header header{blocks_.memory(value - 8)};
    // A minor collection that was interrupted has left forwarding pointers.
    if (header.bits == 0) header = {blocks_.memory((value = blocks_.memory(value)) - 8)};
    const std::span<const Word> rest = blocks_.memory.from(value);
    const std::size_t size = header.tag() == ocaml::kInfixTag ? 3 : header.size();
    return {header.tag(), rest.first(std::min(size, rest.size()))};
  }

  // Returns the field of a block that has tag 0 and no other, such as a `ref` or a `Some`.
  [[nodiscard]] Word content_of(Word cell) const {
    const BlockView view = view_of(cell);
    return view.is(0, 1) ? view.fields[0] : ocaml::kEmptyList;
  }

  [[nodiscard]] bool is_list(Word value, std::size_t callback_size) const {
    const BlockView node = view_of(value);
    return value == ocaml::kEmptyList || node.is(OCS_LWT_CONCATENATION, 2) ||
           node.is(OCS_LWT_REMOVABLE_NODE, 1) ||
           (node.is(OCS_LWT_CALLBACK_NODE, callback_size) &&
            view_of(node.fields.back()).is_function());
  }

  void add_waiters(BlockView waiters) {
    if (waiters.is(0, OCS_LWT_WAITERS_SIZE) && ocaml::is_integer(waiters.fields.back()) &&
        is_list(waiters.fields[OCS_LWT_CALLBACKS], 1) &&
        is_list(waiters.fields[OCS_LWT_CANCEL_CALLBACKS], 2) &&
        indexes_.try_emplace(waiters.fields.data(), waiters_.size()).second)
      waiters_.push_back(waiters.fields);
  }

  [[nodiscard]] bool is_queue(Word value) const {
    const BlockView head = view_of(value);
    if (!head.is(0, kSequenceHeadSize)) return false;
    const BlockView first = view_of(head.fields[kSequenceNext]);
    return !first.fields.empty() && first.fields[0] == value;
  }

  void name_queue(Word head, std::string_view event) {
    if (!is_queue(head)) return;
    for (BlockView node = view_of(view_of(head).fields[kSequenceNext]);
         node.is(0, kSequenceNodeSize) && queues_.try_emplace(node.fields.data(), event).second;)
      node = view_of(node.fields[kSequenceNext]);
  }

  // A corrupt heap can have cycles, so all loops along its pointers share one budget.
  bool may_go_on() { return budget_ != 0 && --budget_ != 0; }

  void for_each_node(Word list, const std::function<void(BlockView)>& visit) {
    for (std::vector<Word> lists = {list}; !lists.empty() && may_go_on();) {
      const BlockView node = view_of(lists.back());
      lists.pop_back();
      if (node.is(OCS_LWT_CONCATENATION, 2)) {
        lists.insert(lists.end(), node.fields.rbegin(), node.fields.rend());
      } else if (!node.fields.empty()) {
        visit(node);
      }
    }
  }

  std::optional<std::size_t> find_pending(Word promise) {
    BlockView state = view_of(content_of(promise));
    while (state.is(OCS_LWT_PROXY, 1) && may_go_on()) state = view_of(content_of(state.fields[0]));
    const auto found = state.is(OCS_LWT_PENDING, 1)
                           ? indexes_.find(view_of(state.fields[0]).fields.data())
                           : indexes_.end();
    return found == indexes_.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] std::vector<BlockView> functions_in(BlockView closure) const {
    std::vector<BlockView> functions;
    for (const Word value : closure.tag == ocaml::kClosureTag && closure.is_function()
                                ? program_.release->closure_variables(closure.fields)
                                : std::span<const Word>()) {
      if (const BlockView view = view_of(value); view.is_function()) functions.push_back(view);
    }
    return functions;
  }

  [[nodiscard]] Address code_of(BlockView function) const {
    return function.is_function() ? program_.release->closure_code(function.fields).value_or(0) : 0;
  }

  Address unwrap(BlockView function) {
    while (program_.role_at(code_of(function)) == OCS_FORWARDER && may_go_on()) {
      const std::vector<BlockView> captured = functions_in(function);
      if (captured.empty()) break;
      function = captured.back();
    }
    return code_of(function);
  }

  void add_callback(BlockView node, PendingPromise& promise) {
    const bool is_race = node.tag == OCS_LWT_REMOVABLE_NODE;
    const std::vector<BlockView> callbacks =
        is_race ? functions_in(view_of(content_of(content_of(node.fields[0]))))
                : std::vector{view_of(node.fields[0])};
    if (callbacks.empty()) return;
    promise.is_awaited = true;
    const BlockView callback = callbacks.back();
    const ocs_function_role role = program_.role_at(code_of(callback));
    if (role < OCS_LWT_CALLBACK || role > OCS_INLINED_LWT_CALLBACK) return;
    std::vector<std::size_t> next;
    for (const Word value : program_.release->closure_variables(callback.fields)) {
      if (const auto index = find_pending(value)) next.push_back(*index);
    }
    if (next.size() != 1) return;
    const std::vector<BlockView> functions = functions_in(callback);
    const std::size_t skipped = role == OCS_TRACED_LWT_CALLBACK && functions.size() > 1 ? 1 : 0;
    const bool is_own_code = functions.empty() || role == OCS_INLINED_LWT_CALLBACK;
    promise.callbacks.push_back(
        {is_own_code ? code_of(callback) : unwrap(functions[skipped]), next[0], is_race});
  }

  void add_canceller(BlockView node, PendingPromise& promise) {
    if (node.tag == OCS_LWT_CALLBACK_NODE) promise.canceller = code_of(view_of(node.fields.back()));
    const auto queue = queues_.find(view_of(node.fields[0]).fields.data());
    if (node.tag == OCS_LWT_REMOVABLE_NODE && queue != queues_.end()) promise.event = queue->second;
  }

  Blocks& blocks_;
  const Program& program_;
  std::uint64_t budget_;
  std::vector<std::span<const Word>> waiters_;
  // Blocks are identified by the address of their fields in the copy.
  std::unordered_map<const Word*, std::size_t> indexes_;
  std::unordered_map<const Word*, std::string_view> queues_;
};

}  // namespace

std::vector<PendingPromise> read_pending_promises(Blocks& blocks, const Marks& marks) {
  if (std::ranges::count(blocks.program.units, "Lwt", &Program::Unit::name) == 0) return {};
  PromiseReader reader(blocks);
  marks.for_each_block([&](Block block) { reader.add_block(block); });
  return reader.finish();
}

}  // namespace ocs::heap
