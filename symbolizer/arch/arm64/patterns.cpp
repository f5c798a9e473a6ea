// Recognises the arm64 instruction sequences that matter to symbolisation.
#include <algorithm>

#include "symbolizer/arch/arm64/instruction.h"
#include "symbolizer/arch/store_finder.h"

namespace ocs::arch {

using arm64::Instruction;
using arm64::Op;

bool allocates_tag(CodeImage& code, AddressRange function, std::int64_t tag) {
  const std::vector<Instruction> body = arm64::decode_all(code, function);
  return std::ranges::adjacent_find(body, [&](const Instruction& header, const Instruction& store) {
           return header.op == Op::kConstant && (header.number & 0xff) == tag &&
                  store.op == Op::kStore && store.registers[0] == header.registers[0] &&
                  store.number == -8;
         }) != body.end();
}

std::optional<Address> follow_jump(CodeImage& code, Address address) {
  const Instruction instruction = arm64::decode(code, address);
  if (instruction.op == Op::kTrap) return std::nullopt;
  return instruction.op == Op::kJump ? instruction.target : address;
}

Address find_call_target(CodeImage& code, Address return_address) {
  const Instruction call = arm64::decode(code, return_address - arm64::kInstructionBytes);
  return call.op == Op::kCall ? call.target : 0;
}

// Only allocation sampling needs the next three functions, and arm64 does not support that.
bool is_straight_line(CodeImage& /*code*/, AddressRange /*function*/, AddressRange /*range*/) {
  return true;
}

Address find_only_return(CodeImage& /*code*/, const Symbols& /*symbols*/,
                         AddressRange /*function*/) {
  return 0;
}

std::optional<GlobalArray> find_global_array(CodeImage& /*code*/, AddressRange /*function*/) {
  return std::nullopt;
}

// A `yield` takes no longer than the rest of its spin loop, so a sample can land anywhere in the
// loop.
bool is_spinning(CodeImage& code, Address address) {
  constexpr std::uint32_t kYield = 0xd503203f;
  constexpr Address kLoopBytes = 8 * arm64::kInstructionBytes;
  const Address own = address - address % arm64::kInstructionBytes;
  for (const Instruction& back : arm64::decode_all(code, {own, own + kLoopBytes})) {
    if (back.op == Op::kCall || back.target > own || back.target + kLoopBytes < back.address)
      continue;
    const std::vector<Instruction> loop = arm64::decode_all(code, {back.target, back.address});
    return std::ranges::find(loop, kYield, &Instruction::word) != loop.end();
  }
  return false;
}

// An address takes two instructions: an `adrp` for its page, then an `add` or a load.
std::vector<Address> find_references(CodeImage& code, AddressRange function) {
  std::vector<Address> addresses;
  std::map<int, Address> known;
  for (const Instruction& each : arm64::decode_all(code, function)) {
    Address result = each.op == Op::kAddress ? each.target : 0;
    if (each.op == Op::kCall || each.op == Op::kJump) addresses.push_back(each.target);
    if ((each.op == Op::kAdd || each.op == Op::kLoad) && known[each.base] != 0) {
      addresses.push_back(known[each.base] + static_cast<Address>(each.number));
      if (each.op == Op::kAdd) result = addresses.back();
    }
    if (each.op != Op::kStore && each.registers[0] != arm64::kNoRegister)
      known[each.registers[0]] = result;
  }
  return addresses;
}

std::vector<GlobalStore> find_global_stores(CodeImage& code, AddressRange function,
                                            const std::function<CallKind(Address)>& kind_of,
                                            const std::function<Address(Address)>& load) {
  StoreFinder finder;
  Instruction previous;
  for (const Instruction& each : arm64::decode_all(code, function)) {
    const int reg = each.registers[0];
    StoreFinder::Content result;
    if (each.op == Op::kAddress) result = {0, each.target};
    if (each.op == Op::kAdd) result = finder.in(each.base).plus(each.number);
    // A load from the global offset table comes just after the `adrp` of the entry's page.
    const bool follows_page = previous.op == Op::kAddress && previous.registers[0] == each.base;
    if (each.op == Op::kLoad) {
      result = follows_page
                   ? StoreFinder::Content{0, load(finder.in(each.base).plus(each.number).number)}
                   : finder.load(each.base, each.number);
    }
    if (each.op == Op::kCall) {
      finder.call(each.next(), kind_of(each.next()));
    } else if (each.op == Op::kStore && each.advance == 0) {
      finder.store(each.base, each.number, reg == arm64::kNoRegister ? result : finder.in(reg));
    } else if (each.op != Op::kStore && reg != arm64::kNoRegister) {
      finder.in(reg) = result;
    }
    previous = each;
  }
  return std::move(finder.stores);
}

}  // namespace ocs::arch
