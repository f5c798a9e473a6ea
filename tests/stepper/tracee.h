#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <span>

#include "bpf/arch/arch.h"
#include "daemon/linux/proc.h"
#include "symbolizer/base/error.h"
#include "symbolizer/base/fd.h"

namespace ocs::stepper {

class Tracee;

// x86_64.cpp and arm64.cpp each define the helpers that depend on the processor.
[[nodiscard]] bool is_call(std::string_view bytes);
[[nodiscard]] std::uint64_t return_address_at_entry(const Tracee& tracee);
[[nodiscard]] std::uint64_t with_breakpoint(std::uint64_t code);
void set_pc(ocs_saved_registers& registers, std::uint64_t pc);
[[nodiscard]] bool is_in_system_call(const ocs_saved_registers& registers);

// A program that ptrace single-steps, from the dynamic loader's first instruction.
class Tracee {
 public:
  explicit Tracee(char** arguments) : pid_(fork()) {
    if (pid_ == 0) {
      ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
      execv(arguments[0], arguments);
      _exit(127);
    }
    if (waitpid(pid_, &status_, 0) < 0 || !WIFSTOPPED(status_))
      throw Error("cannot start the program");
    ptrace(PTRACE_SETOPTIONS, pid_, nullptr, PTRACE_O_EXITKILL);
    memory_ = Fd(open(("/proc/" + std::to_string(pid_) + "/mem").c_str(), O_RDONLY));
    read_registers();
  }

  enum class Step { kRan, kEnteredHandler, kExited };

  Step step() {
    long signal = 0;
    while (true) {
      ptrace(PTRACE_SINGLESTEP, pid_, nullptr, signal);
      waitpid(pid_, &status_, 0);
      if (!WIFSTOPPED(status_)) return Step::kExited;
      if (WSTOPSIG(status_) == SIGTRAP) break;
      signal = WSTOPSIG(status_);
    }
    read_registers();
    return signal != 0 ? Step::kEnteredHandler : Step::kRan;
  }

  // Runs the function that was just called to its return, without single-stepping.
  void finish_call() {
    const std::uint64_t return_address = return_address_at_entry(*this);
    const std::uint64_t code = word(return_address);
    ptrace(PTRACE_POKETEXT, pid_, return_address, with_breakpoint(code));
    ptrace(PTRACE_CONT, pid_, nullptr, nullptr);
    waitpid(pid_, &status_, 0);
    ptrace(PTRACE_POKETEXT, pid_, return_address, code);
    read_registers();
    set_pc(raw_, return_address);
    iovec buffer{&raw_, sizeof raw_};
    ptrace(PTRACE_SETREGSET, pid_, NT_PRSTATUS, &buffer);
    read_registers();
  }

  [[nodiscard]] Pid pid() const { return static_cast<Pid>(pid_); }
  [[nodiscard]] int status() const { return status_; }
  [[nodiscard]] std::uint64_t entry_point() const {
    std::ifstream vector("/proc/" + std::to_string(pid()) + "/auxv");
    std::array<std::uint64_t, 2> item{};
    while (item[0] != AT_ENTRY && vector.read(reinterpret_cast<char*>(item.data()), sizeof item))
      continue;
    return item[1];
  }
  [[nodiscard]] const ocs_registers& registers() const { return registers_; }

  [[nodiscard]] bool read(std::uint64_t address, std::span<std::byte> buffer) const {
    return pread(memory_.get(), buffer.data(), buffer.size(), static_cast<off_t>(address)) ==
           std::ssize(buffer);
  }

  [[nodiscard]] std::uint64_t word(std::uint64_t address) const {
    std::uint64_t value = 0;
    if (!read(address, std::as_writable_bytes(std::span(&value, 1))))
      throw Error("cannot read the program");
    return value;
  }

 private:
  void read_registers() {
    iovec buffer{&raw_, sizeof raw_};
    ptrace(PTRACE_GETREGSET, pid_, NT_PRSTATUS, &buffer);
    OCS_COPY_REGISTERS(&registers_, &raw_);
    registers_.in_system_call = is_in_system_call(raw_) ? 1 : 0;
  }

  pid_t pid_;
  int status_ = 0;
  Fd memory_;
  ocs_saved_registers raw_{};
  ocs_registers registers_{};
};

}  // namespace ocs::stepper
