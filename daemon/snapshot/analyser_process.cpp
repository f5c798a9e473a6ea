// The analyser is the sandboxed process that copies and analyses a heap. It has no privileges, and
// sends back only sizes, and names from the program's files.
#include <sys/stat.h>

#include "daemon/sandbox/sandbox.h"
#include "daemon/snapshot/copier.h"
#include "daemon/snapshot/images.h"
#include "daemon/snapshot/peak_schedule.h"
#include "daemon/snapshot/steps.h"
#include "daemon/snapshot/type_file_client.h"
#include "heap/census.h"
#include "heap/collections.h"
#include "heap/program_files.h"
#include "heap/progress.h"

namespace ocs {
namespace {

// Reads an image a page at a time, as a system call for each word would be too slow.
class PageCache {
 public:
  explicit PageCache(const heap::ProcessImage& image) : image_(image) {}

  heap::Word operator()(Address address) {
    const auto [page, added] = pages_.try_emplace(address - address % OCS_PAGE_SIZE);
    if (added) std::ignore = image_.read(page->first, page->second);
    return page->second.at(address % OCS_PAGE_SIZE / 8);
  }

 private:
  const heap::ProcessImage& image_;
  std::unordered_map<Address, std::array<heap::Word, OCS_PAGE_SIZE / 8>> pages_;
};

struct HeapCopy {
  explicit HeapCopy(HelperThread& helper) : copier(helper) {}

  Copier copier;
  heap::Memory memory;
  heap::Runtime runtime;
  std::optional<heap::MarkedHeap> marked;
};

class StepRunner {
 public:
  explicit StepRunner(HelperThread& helper) : helper_(helper) {}

  HeapStepReply run(HeapStep step, std::vector<Fd> fds) {
    fds.resize(2);
    if (live_) live_->update(std::move(step.mappings), std::move(step.threads));
    HeapStepReply reply;
    switch (step.kind) {
      case HeapStep::Kind::kOpenProcess:
        image_ = &live_.emplace(std::move(fds[0]), std::move(fds[1]));
        break;
      case HeapStep::Kind::kOpenCore:
        image_ = &core_.emplace(std::move(fds[0]));
        reply.core = core_->core();
        break;
      case HeapStep::Kind::kAddFile:
        reply.file_kind = add_file(std::move(fds[0]), step.file);
        break;
      case HeapStep::Kind::kSurvey:
        survey(reply);
        break;
      case HeapStep::Kind::kPrepare:
        reply.copy_ns = latest_->copier.prepare(*image_, step.longest_copy_ns);
        break;
      case HeapStep::Kind::kCopy:
        reply.outcome = copy(reply);
        break;
      case HeapStep::Kind::kMeasure:
        reply.retained_bytes = measure(step);
        break;
      case HeapStep::Kind::kCensus:
        reply.census = take_census(files_.program(), latest_->memory, std::move(latest_->runtime),
                                   step.sampled);
        break;
      case HeapStep::Kind::kListTasks:
        reply.tasks = kept_heap().tasks();
        break;
      case HeapStep::Kind::kAnalyse:
        latest_ = std::make_unique<HeapCopy>(helper_);
        reply.snapshot =
            kept_heap().analyse(ask_for_type_files(std::move(fds[0]), files_.program()));
        [[fallthrough]];
      case HeapStep::Kind::kDiscard:
        latest_ = std::make_unique<HeapCopy>(helper_);
        kept_ = std::make_unique<HeapCopy>(helper_);
    }
    return reply;
  }

  // Faults in the buffer for the next copy, which would otherwise lengthen the hold. If there is no
  // room for it, that copy will say so.
  void prepare_while(const std::function<bool()>& is_idle) try {
    if (next_words_ != 0) latest_->copier.prepare_while(std::exchange(next_words_, 0), is_idle);
  } catch (const Error&) {
    return;
  }

 private:
  heap::MarkedHeap& kept_heap() {
    if (!kept_->marked) throw Error("no copy of it was kept");
    return *kept_->marked;
  }

  ocaml::Kind add_file(Fd fd, const heap::CoreFile::CodeFile& file) {
    if (core_) core_->require_same_file(fd, file);
    struct stat status {};
    fstat(fd.get(), &status);
    return files_.add(std::move(fd),
                      {std::string(CodeMapping{.path = file.path}.path_before_deletion()),
                       nanoseconds(status.st_mtim)},
                      file.range, file.offset, read_word_);
  }

  void survey(HeapStepReply& reply) {
    const heap::Program& program = files_.program();
    PageCache cache(*image_);
    domains_ = find_domains(program, std::ref(cache), image_->mappings());
    progress_ = read_progress(program, domains_, std::ref(cache));
    reply.safe_points = program.safe_points;
    reply.ocaml_version = program.release->version;
    reply.ocaml_threads =
        find_ocaml_threads(program, domains_, std::ref(cache), image_->mappings());
  }

  CopyOutcome copy(HeapStepReply& reply) {
    const heap::Program& program = files_.program();
    if (is_compacting(program, image_->threads(), PageCache(*image_)))
      return CopyOutcome::kCompacting;
    latest_->marked.reset();
    const heap::Memory& memory = latest_->memory = latest_->copier.copy(*image_);
    const bool has_run = live_ && progress_ != read_progress(program, domains_, PageCache(*image_));
    latest_->runtime = find_runtime(program, memory);
    reply.ocaml_threads =
        find_ocaml_threads(program, latest_->runtime.domains, std::cref(memory), memory.mappings);
    if (has_run) return CopyOutcome::kChanged;
    return finish_promotion(program, latest_->runtime, memory) ? CopyOutcome::kPromoting
                                                               : CopyOutcome::kExact;
  }

  std::uint64_t measure(const HeapStep& step) {
    const heap::Memory& memory = latest_->memory;
    const std::uint64_t bytes =
        latest_->marked.emplace(files_.program(), memory, std::move(latest_->runtime))
            .retained_bytes();
    if (bytes >= step.least_bytes) std::swap(latest_, kept_);
    latest_->marked.reset();
    // Where the used pages will lie in the next copy is unknown, unless nearly all pages are used.
    std::uint64_t used = 0;
    for (const heap::PageRun& run : memory.used_pages) used += run.range.size();
    if (step.expects_more && used >= memory.words.size_bytes() / 4 * 3)
      next_words_ =
          static_cast<std::size_t>(static_cast<double>(used) / 8 * PeakSchedule::kGrowthStep);
    return bytes;
  }

  HelperThread& helper_;
  std::optional<LiveImage> live_;
  std::optional<CoreImage> core_;
  const heap::ProcessImage* image_ = nullptr;
  const heap::WordReader read_word_ = [this](Address address) { return image_->word_at(address); };
  heap::ProgramFiles files_;
  std::vector<heap::Domain> domains_;
  std::vector<heap::Word> progress_;  // The domains' progress at the last survey.
  std::size_t next_words_ = 0;
  std::unique_ptr<HeapCopy> latest_ = std::make_unique<HeapCopy>(helper_);
  std::unique_ptr<HeapCopy> kept_ = std::make_unique<HeapCopy>(helper_);
};

void run_steps(HelperThread& helper) {
  Channel channel{Fd(STDIN_FILENO)};
  StepRunner runner(helper);
  while (true) {
    auto step = receive_message<HeapStep>(channel, kForever);
    HeapStepReply reply;
    try {
      reply = runner.run(std::move(step), channel.take_fds());
    } catch (const Error& error) {
      reply.error = error.what();
      reply.hint = error.hint();
    }
    send_message(channel, reply, kForever);
    runner.prepare_while([&] { return !channel.has_input(); });
  }
}

}  // namespace

// The process ends without destroying the helper, as that would wait for ever for its thread.
int run_analyser() {
  std::optional<HelperThread> helper;
  try {
    enter_sandbox("ocsampled-heap", {8 * kMaxWritableBytes}, [&] { helper.emplace(); });
    run_steps(helper.value());
  } catch (const Error&) {
    std::_Exit(0);
  } catch (const std::exception&) {
    std::_Exit(1);
  }
  return 0;
}

}  // namespace ocs
