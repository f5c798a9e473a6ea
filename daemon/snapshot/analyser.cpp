// The sandboxed process that copies and analyses a heap. The analyser has no privileges, and sends
// back only sizes, and names from the program's files.
#include <array>

#include "daemon/sandbox/sandbox.h"
#include "daemon/snapshot/copier.h"
#include "heap/unstable.h"

namespace ocs {
namespace {

constexpr Time kUnstableTimeout = 3 * kSecond;

bool is_native_ocaml(const Fd& file) try {
  return classify_binary(file.get()) == ocaml::Kind::kNative;
} catch (const Error&) {
  return false;
}

class Analyser {
 public:
  HeapStepReply take(HeapStep step, std::vector<Fd> fds) {
    fds.resize(2);
    HeapStepReply reply;
    switch (step.kind) {
      case HeapStep::Kind::kOpen:
        copier_ = std::make_unique<Copier>(std::move(fds[0]), std::move(fds[1]));
        break;
      case HeapStep::Kind::kAddFile:
        reply.is_ocaml = is_native_ocaml(fds[0]);
        if (reply.is_ocaml) files_.add(std::move(fds[0]), step.code, step.offset, read_word_);
        break;
      case HeapStep::Kind::kPrepare:
        program_ = &files_.finish();
        reply.compiled_code = program_->compiled_code;
        copier_->prepare(step.mappings);
        break;
      case HeapStep::Kind::kCopy:
        memory_ = copier_->copy(step.mappings);
        copied_ = std::move(step);
        break;
      case HeapStep::Kind::kCheck:
        reply.has_run = step.has_run || has_allocated();
        if (reply.has_run) read_unstable_blocks();
        break;
      case HeapStep::Kind::kAnalyse:
        reply.snapshot = analyse();
    }
    return reply;
  }

 private:
  [[nodiscard]] bool has_allocated() const {
    const ocaml::StateLayout& layout = program_->release->state;
    for (const auto& domain : find_runtime(*program_, memory_, read_word_).domains) {
      for (const std::size_t field : {layout.young_pointer, layout.minor_words}) {
        if (memory_(domain.state + 8 * field) != read_word_(domain.state + 8 * field)) return true;
      }
    }
    return false;
  }

  void read_unstable_blocks() {
    Time deadline = 0;
    unstable_.emplace(
        *program_, memory_,
        [this](Address address, std::span<heap::Word> words) {
          return copier_->read(address, words);
        },
        [&] { return now() < (deadline = deadline != 0 ? deadline : now() + kUnstableTimeout); });
  }

  [[nodiscard]] std::string read_constant(Address address) const {
    const MappedRange* mapping =
        heap::find_containing(copied_.mappings, address, &MappedRange::range);
    if (mapping == nullptr || mapping->kind != MappedRange::Kind::kConstants) return {};
    std::array<heap::Word, 8> words{};
    const std::string_view text = as_text(std::as_bytes(copier_->read(address, words)));
    return std::string(text.substr(0, std::min(text.find('\0'), mapping->range.end - address)));
  }

  heap::HeapSnapshot analyse() {
    heap::Runtime runtime = find_runtime(*program_, memory_, read_word_);
    std::vector<heap::Root> stacks =
        unstable_ ? std::move(*unstable_).patch(memory_, runtime)
                  : heap::StackReader(*program_, std::cref(memory_), 4 * memory_.words.size())
                        .threads(runtime, copied_.running);
    heap::Blocks blocks(*program_, runtime, memory_, !unstable_);
    return heap::analyse(*program_, runtime, blocks, std::move(stacks), read_word_,
                         [this](Address address) { return read_constant(address); });
  }

  std::unique_ptr<Copier> copier_;
  const heap::WordReader read_word_ = [this](Address address) {
    heap::Word word = 0;
    return copier_->read(address, {&word, 1}).empty() ? 0 : word;
  };
  heap::ProgramFiles files_;
  const heap::Program* program_ = nullptr;
  HeapStep copied_;
  heap::Memory memory_;
  std::optional<heap::UnstableBlocks> unstable_;
};

}  // namespace

int run_analyser() {
  enter_sandbox("ocsampled-heap", 8 * kMaxWritableBytes);
  Channel channel{Fd(STDIN_FILENO)};
  Analyser analyser;
  while (true) {
    auto step = receive_message<HeapStep>(channel, kForever);
    HeapStepReply reply;
    try {
      reply = analyser.take(std::move(step), channel.take_fds());
    } catch (const Error& error) {
      reply.error = error.what();
      reply.hint = error.hint();
    }
    send_message(channel, reply, kForever);
  }
}

}  // namespace ocs
