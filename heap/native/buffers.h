// A buffer is memory outside the OCaml heap that a block owns, such as a Bigarray's data. Several
// blocks can own one buffer, as the slices of a Bigarray do.
#pragma once

#include "heap/native/malloc_chunks.h"
#include "heap/program.h"

namespace ocs::heap {

struct Buffer {
  enum class Kind : std::uint8_t { kBigarray, kFiber, kChannel, kOther };
  AddressRange range;
  Kind kind;
};

// The frames of buffers in a snapshot, in the order of Buffer::Kind.
inline constexpr std::array kBufferNames = {"[Bigarray data]", "[fiber stack]", "[channel buffer]",
                                            "[C memory]"};

class Buffers {
 public:
  // A buffer is a child of its owners in the heap graph. It goes by a made-up pointer from
  // kFirstPointer on, which is above any that a process can map.
  static constexpr Word kFirstPointer = Word{1} << 62;

  Buffers(const Program& program, const Memory& memory, const MallocChunks& chunks)
      : program_(program), memory_(memory), chunks_(chunks) {}

  // Appends the pointers of the buffers that the custom block with these fields owns.
  void add_owned(std::span<const Word> fields, std::vector<Word>& pointers);
  [[nodiscard]] Word pointer_to_fiber(AddressRange fiber) {
    return intern(chunks_.widen(fiber), Buffer::Kind::kFiber);
  }
  // Returns whether a word could be field 0 of a custom block that owns a buffer.
  [[nodiscard]] bool may_own(Word operations) const;
  // Returns the identifier in a struct custom_operations, such as "_bigarr02".
  [[nodiscard]] const std::string& identifier(Address operations);

  [[nodiscard]] const std::vector<Buffer>& all() const { return buffers_; }

 private:
  Word intern(AddressRange range, Buffer::Kind kind);
  [[nodiscard]] std::optional<AddressRange> find_bigarray(std::span<const Word> fields) const;

  const Program& program_;
  const Memory& memory_;
  const MallocChunks& chunks_;
  std::vector<Buffer> buffers_;
  std::unordered_map<Address, std::size_t> by_start_;
  std::unordered_map<Address, std::string> identifiers_;
};

}  // namespace ocs::heap
