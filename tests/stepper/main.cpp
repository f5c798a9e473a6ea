// usage: stepper all|quick TABLES PROGRAM [ARG...]
//
// Single-steps PROGRAM from its first instruction to its last, walks its stack at each, and checks
// the result against a shadow stack. The unwind table is built from the file TABLES, which is
// PROGRAM or a stripped or damaged copy. `quick` skips the start-up. Prints the counts as JSON.
#include <fmt/format.h>
#include <sched.h>

#include <nlohmann/json.hpp>

#include "bpf/walker/userspace_walker.h"
#include "daemon/access/open_mapping.h"
#include "daemon/model/frame_key.h"
#include "daemon/process/address_space.h"
#include "symbolizer/base/text.h"
#include "symbolizer/unwind/cfi.h"
#include "tests/stepper/shadow_stack.h"
#include "tests/support/tokens.h"

namespace ocs::stepper {
namespace {

// The tracee's mapped files, with unwind tables for the walker and symbols for the shadow stack.
class Code {
 public:
  Code(Pid pid, std::string tables) : pid_(pid), tables_(std::move(tables)) {}

  [[nodiscard]] std::span<const std::uint32_t> pool() const { return words_; }
  [[nodiscard]] const ocs_space& space() const { return space_; }

  // Returns the function that holds `pc`, with its range as runtime addresses.
  Symbol function_at(std::uint64_t pc) {
    if (find_mapping(layout_, pc) == nullptr) reload();
    const Mapping* mapping = find_mapping(layout_, pc);
    if (mapping == nullptr) return {"?", {pc, pc}};
    const std::uint64_t bias =
        mapping->start - *mapping->file->info->address_of(mapping->offset, OCS_PAGE_SIZE);
    const std::optional<Symbol> symbol = symbols_.at(mapping->file->path).preceding(pc - bias);
    if (!symbol || (symbol->range.size() != 0 && !symbol->range.contains(pc - bias))) {
      return {base_name(mapping->file->path), {bias, bias}};
    }
    // OCaml 4.06's assembly gives its symbols no size.
    const AddressRange* described = find_function(functions_.at(mapping->file->path), pc - bias);
    const Address end = described != nullptr ? described->end : symbol->range.end;
    return {symbol->name, {symbol->range.start + bias, end + bias}};
  }

  std::string describe(std::uint64_t pc) {
    const Symbol function = function_at(pc);
    return fmt::format("{}+{:#x}", function.name, pc - function.range.start);
  }

 private:
  void reload() {
    for (const CodeMapping& mapping : proc::code_mappings(pid_)) {
      auto& file = files_[mapping.path];
      if (!file) {
        const Fd fd = mapping.path == "[vdso]" ? open_vdso() : open_mapping(mapping, 0, false);
        symbols_[mapping.path] = Symbols(ElfFile(fd.get()));
        file = std::make_shared<CodeFile>(CodeFile{FileId{}, mapping.path, OCS_WALKING});
        const Binary binary = load_binary(
            ElfFile(files_.size() == 1 ? Fd(open(tables_.c_str(), O_RDONLY)).get() : fd.get()));
        file->info = binary;
        functions_[mapping.path] = binary.functions;
        file->table = pool_.store(std::as_bytes(std::span(binary.unwind_table)));
      }
      address_space_.map({mapping.start, mapping.end, mapping.offset, file, 0});
    }
    layout_ = address_space_.at(0);
    const std::vector<ocs_mapping> mappings = encode_layout(layout_);
    published_ = pool_.store(std::as_bytes(std::span(mappings)));
    space_ = {
        0, space_.serial + 1, published_->start, static_cast<std::uint32_t>(mappings.size()), 0, 0,
        0};
  }

  Pid pid_;
  std::string tables_;
  std::map<std::string, SharedArray<AddressRange>> functions_;
  std::vector<std::uint32_t> words_ = std::vector<std::uint32_t>(OCS_SEGMENT_WORDS);
  Pool pool_{words_};
  std::map<std::string, std::shared_ptr<CodeFile>> files_;
  std::map<std::string, Symbols> symbols_;
  AddressSpace address_space_;
  Layout layout_;
  Pool::Block published_;
  ocs_space space_{};
};

class Checker {
 public:
  Checker(const Tracee& tracee, Code& code) : tracee_(tracee), code_(code), walker_(code.pool()) {}

  void check(const ShadowStack& shadow) {
    const ocs_registers& registers = tracee_.registers();
    const std::string_view function = code_.function_at(registers.pc).name;
    std::vector<std::uint64_t> tokens;
    const auto read = [&](std::uint64_t address, std::span<std::byte> buffer) {
      return tracee_.read(address, buffer);
    };
    const ocs_status status = walker_.walk(code_.space(), registers, read, tokens);
    const std::vector<std::uint64_t> walked = expand_tokens(tokens);

    std::vector<std::uint64_t> truth = shadow.callers();
    const std::uint64_t leaf = shadow.landing() != 0 ? shadow.landing() : registers.pc;
    truth.insert(truth.begin(), registers.in_system_call != 0 ? leaf : leaf + 1);
    // Profiles show the frames of an incomplete stack too, so they must be right as far as they go.
    const bool agrees = std::ranges::mismatch(walked, truth).in1 == walked.end();
    steps_++;
    functions_[std::string(function)]++;
    if (!agrees || (status == OCS_COMPLETE && walked.size() != truth.size())) {
      wrong_.try_emplace(code_.describe(registers.pc),
                         nlohmann::json{{"walked", describe(walked)}, {"truth", describe(truth)}});
    } else if (status != OCS_COMPLETE) {
      marked_[fmt::format("{}: {}", code_.describe(walked.empty() ? leaf : walked.back() - 1),
                          kReasons.at(status))]++;
    }
  }

  [[nodiscard]] nlohmann::json report() const {
    return {{"steps", steps_}, {"wrong", wrong_}, {"marked", marked_}, {"functions", functions_}};
  }

 private:
  std::vector<std::string> describe(std::span<const std::uint64_t> addresses) {
    std::vector<std::string> names;
    for (const std::uint64_t address :
         addresses.first(std::min<std::size_t>(addresses.size(), 6))) {
      names.push_back(code_.describe(address - 1));
    }
    return names;
  }

  const Tracee& tracee_;
  Code& code_;
  UserspaceWalker walker_;
  std::uint64_t steps_ = 0;
  std::map<std::string, nlohmann::json> wrong_;
  // `marked_` counts the incomplete stacks by where and why their walk stopped.
  std::map<std::string, std::uint64_t> marked_;
  std::map<std::string, std::uint64_t> functions_;
};

// Whether the tracee has just called the dynamic loader's or the runtime's initialisation, which
// are plain C and nine tenths of a small program's instructions.
bool is_long_start_up(const Executed& executed, const Tracee& tracee, Code& code,
                      const ShadowStack& shadow) {
  const std::uint64_t pc = tracee.registers().pc;
  if (!is_call(executed.bytes) || pc == return_address_at_entry(tracee)) return false;
  if (executed.function.starts_with("ld-linux")) return shadow.callers().empty();
  return code.function_at(pc).name.starts_with("caml_init_");
}

int run(char** arguments, bool quick) {
  // Keeping the stepper and its tracee on one CPU is several times faster than waking another CPU
  // at each step.
  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &here);
  sched_setaffinity(0, sizeof here, &here);

  Tracee tracee(arguments + 1);
  Code code(tracee.pid(), arguments[0]);
  Checker checker(tracee, code);
  ShadowStack shadow;
  const std::uint64_t entry = tracee.entry_point();
  while (true) {
    const ocs_registers before = tracee.registers();
    const Symbol function = code.function_at(before.pc);
    // musl's loader leaves its frames behind when it jumps to the program.
    if (before.pc == entry) shadow = {};
    checker.check(shadow);
    std::string bytes(8, '\0');
    std::ignore = tracee.read(before.pc, std::as_writable_bytes(std::span(bytes)));
    const Tracee::Step step = tracee.step();
    if (step == Tracee::Step::kExited) break;
    const Executed executed{before, bytes, function.name, function.range.start, function.range.end};
    if (quick && step == Tracee::Step::kRan && is_long_start_up(executed, tracee, code, shadow)) {
      tracee.finish_call();
      continue;
    }
    try {
      if (step == Tracee::Step::kEnteredHandler) {
        shadow.enter_signal_handler(before.pc, tracee);
      } else {
        shadow.update(executed, tracee);
      }
    } catch (const Error& error) {
      throw Error(fmt::format("{}, at {} under {}", error.what(), code.describe(before.pc),
                              code.describe(shadow.callers().at(0))));
    }
  }
  fmt::print("{}\n", checker.report().dump(1));
  return tracee.status() == 0 ? 0 : 1;
}

}  // namespace
}  // namespace ocs::stepper

int main(int count, char** arguments) {
  try {
    if (count < 4) throw ocs::Error("usage: stepper all|quick TABLES PROGRAM [ARG...]");
    return ocs::stepper::run(arguments + 2, std::string_view(arguments[1]) == "quick");
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "stepper: %s\n", error.what());
    return 2;
  }
}
