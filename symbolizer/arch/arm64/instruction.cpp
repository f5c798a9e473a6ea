// The opcode masks are those of the encoding index in the Arm Architecture Reference Manual.
#include "symbolizer/arch/arm64/instruction.h"

namespace ocs::arm64 {
namespace {

class Fields {
 public:
  explicit Fields(std::uint32_t word) : word_(word) {}

  [[nodiscard]] bool match(std::uint32_t mask, std::uint32_t value) const {
    return (word_ & mask) == value;
  }
  [[nodiscard]] bool bit(unsigned index) const { return (word_ >> index & 1) != 0; }
  [[nodiscard]] std::int64_t bits(unsigned low, unsigned width) const {
    return word_ >> low & ((1U << width) - 1);
  }
  [[nodiscard]] std::int64_t signed_bits(unsigned low, unsigned width) const {
    return bits(low, width) - (bit(low + width - 1) ? std::int64_t{1} << width : 0);
  }
  // Register 31 is the stack pointer in some fields, and zero in the others.
  [[nodiscard]] int register_or_sp(unsigned low) const { return static_cast<int>(bits(low, 5)); }
  [[nodiscard]] int register_or_zero(unsigned low) const {
    return register_or_sp(low) == OCS_SP ? kNoRegister : register_or_sp(low);
  }

 private:
  std::uint32_t word_;
};

Address offset_from(Address address, std::int64_t offset) {
  return address + static_cast<Address>(offset);
}

void decode_immediate(Fields fields, Instruction& out) {
  const bool is_64_bit = fields.bit(31);
  out.registers[0] = fields.register_or_zero(0);
  if (fields.match(0x1f000000, 0x10000000)) {
    // The instruction is `adr` or `adrp`.
    const std::int64_t offset = fields.signed_bits(5, 19) * 4 + fields.bits(29, 2);
    out.op = Op::kAddress;
    out.target = fields.bit(31) ? offset_from(out.address & ~Address{0xfff}, offset * 0x1000)
                                : offset_from(out.address, offset);
  } else if (fields.match(0x1f800000, 0x11000000)) {
    // The instruction is `add` or `sub` with an immediate.
    if (!fields.bit(29)) out.registers[0] = fields.register_or_sp(0);
    if (is_64_bit) out.op = Op::kAdd;
    out.base = fields.register_or_sp(5);
    out.number = (fields.bits(10, 12) << (fields.bit(22) ? 12 : 0)) * (fields.bit(30) ? -1 : 1);
  } else if (fields.match(0x1f800000, 0x12000000) && fields.bits(29, 2) != 3) {
    // The instruction is `and`, `orr` or `eor` with an immediate.
    out.registers[0] = fields.register_or_sp(0);
  } else if (fields.match(0x7fe00000, 0x52800000)) {
    // The instruction is `movz` with no shift.
    out.op = Op::kConstant;
    out.number = fields.bits(5, 16);
  }
}

void decode_control(Fields fields, Instruction& out) {
  if (fields.match(0x7c000000, 0x14000000)) {
    // The instruction is `b` or `bl`.
    out.op = fields.bit(31) ? Op::kCall : Op::kJump;
    out.target = offset_from(out.address, fields.signed_bits(0, 26) * 4);
  } else if (fields.match(0x7e000000, 0x34000000) || fields.match(0xff000000, 0x54000000)) {
    out.op = Op::kBranch;  // The instruction is `cbz`, `cbnz` or `b.cond`.
    out.target = offset_from(out.address, fields.signed_bits(5, 19) * 4);
  } else if (fields.match(0x7e000000, 0x36000000)) {
    // The instruction is `tbz` or `tbnz`.
    out.op = Op::kBranch;
    out.target = offset_from(out.address, fields.signed_bits(5, 14) * 4);
  } else if (fields.match(0xfe000000, 0xd6000000)) {
    // The instruction is `br`, `blr` or `ret`, with or without pointer authentication.
    constexpr std::array kByOpcode = {Op::kJump, Op::kCall, Op::kReturn, Op::kTrap};
    out.op = kByOpcode.at(static_cast<std::size_t>(fields.bits(21, 2)));
    out.base = out.op == Op::kReturn && fields.bit(11) ? OCS_X30 : fields.register_or_zero(5);
  } else if (out.word == kSystemCall) {
    out.registers[0] = OCS_RESULT;
  } else if (fields.match(0xff000000, 0xd4000000)) {
    // The instruction is `brk` or `hlt`.
    out.op = Op::kTrap;
  } else if (fields.match(0xffe00000, 0xd5200000)) {
    // The instruction is `mrs`.
    out.registers[0] = fields.register_or_zero(0);
  }
}

void set_addressing(Instruction& out, std::int64_t offset, bool writes_back, bool adds_first) {
  out.number = writes_back && !adds_first ? 0 : offset;
  out.advance = writes_back ? offset : 0;
}

void decode_memory(Fields fields, Instruction& out) {
  const bool is_vector = fields.bit(26);
  const std::int64_t size = fields.bits(30, 2);
  out.base = fields.register_or_sp(5);
  if (!is_vector) out.registers[0] = fields.register_or_zero(0);
  if (fields.match(0x3a000000, 0x28000000)) {
    // The instruction is `ldp` or `stp`.
    const std::int64_t each = std::int64_t{4} << (is_vector ? size : size / 2);
    if (!is_vector) out.registers[1] = fields.register_or_zero(10);
    out.op = fields.bit(22) ? Op::kLoad : Op::kStore;
    out.bytes = 2 * each;
    set_addressing(out, fields.signed_bits(15, 7) * each, fields.bit(23), fields.bit(24));
  } else if (fields.match(0x3b000000, 0x39000000) || fields.match(0x3b200000, 0x38000000)) {
    // The instruction is `ldr`, `str` or a prefetch, with a constant offset.
    const bool is_prefetch = !is_vector && size == 3 && fields.bit(23);
    if (is_prefetch) out.registers[0] = kNoRegister;
    out.op = fields.bit(22) || (fields.bit(23) && !is_vector) ? Op::kLoad : Op::kStore;
    out.bytes = is_vector && fields.bit(23) ? 16 : std::int64_t{1} << size;
    if (fields.bit(24)) {
      out.number = fields.bits(10, 12) * out.bytes;
    } else {
      set_addressing(out, fields.signed_bits(12, 9), fields.bit(10), fields.bit(11));
    }
  } else if (fields.match(0x3f000000, 0x08000000)) {
    // The instruction is an exclusive or ordered access, or a compare-and-swap.
    out.registers[1] = fields.register_or_zero(fields.match(0x00e00000, 0x00600000) ? 10 : 16);
  } else if (fields.match(0xbe800000, 0x0c800000)) {
    // The instruction is a post-indexed vector load or store, which changes its base register.
    out.registers[0] = out.base;
  }
}

}  // namespace

Instruction decode(Address address, std::uint32_t word) {
  const Fields fields(word);
  Instruction out{address, word};
  if (fields.match(0x1c000000, 0x10000000)) {
    decode_immediate(fields, out);
  } else if (fields.match(0x1c000000, 0x14000000)) {
    decode_control(fields, out);
  } else if (fields.match(0x0a000000, 0x08000000)) {
    decode_memory(fields, out);
  } else if (fields.match(0xffe0ffe0, 0xaa0003e0) && fields.register_or_zero(16) != kNoRegister) {
    out.op = Op::kAdd;  // A `mov` between registers is decoded as an addition of 0.
    out.registers[0] = fields.register_or_zero(0);
    out.base = fields.register_or_zero(16);
  } else if (fields.match(0x3f200000, 0x0b200000)) {
    // The instruction is `add` or `sub` with an extended register.
    out.registers[0] = fields.register_or_sp(0);
  } else if ((fields.match(0x0e000000, 0x0a000000) && !fields.match(0x1fe00000, 0x1a400000)) ||
             fields.match(0xbfe0ec00, 0x0e002c00) || fields.match(0x5f200000, 0x1e000000) ||
             fields.match(0x5f20fc00, 0x1e200000)) {
    // The instruction is arithmetic on registers, or a move or conversion of a float or vector.
    out.registers[0] = fields.register_or_zero(0);
  } else if (fields.match(0xffff0000, 0)) {
    // The instruction is `udf`.
    out.op = Op::kTrap;
  }
  return out;
}

std::uint32_t word_at(CodeImage& code, Address address) {
  const Bytes bytes = code.at(address, kInstructionBytes);
  return bytes.size() < kInstructionBytes ? 0 : ByteReader(bytes).read<std::uint32_t>();
}

Instruction decode(CodeImage& code, Address address) {
  return decode(address, word_at(code, address));
}

std::vector<Instruction> decode_all(CodeImage& code, AddressRange range) {
  std::vector<Instruction> body;
  for (ByteReader reader(code.at(range.start, range.size()), range.start);
       reader.remaining() >= kInstructionBytes;) {
    const Address address = reader.address();
    body.push_back(decode(address, reader.read<std::uint32_t>()));
  }
  return body;
}

bool is_raise(std::uint32_t word, std::uint32_t next_word) {
  // After `mov sp, x26`, a raise reads the handler by `ldp x26, x16, [sp], 16`, or in OCaml 4 by
  // `ldr x16, [sp, 8]`.
  return word == 0x9100035f && (next_word == 0xa8c143fa || next_word == 0xf94007f0);
}

}  // namespace ocs::arm64
