#include <fcntl.h>
#include <rapidcheck.h>

#include "daemon/linux/proc.h"
#include "tests/fuzz/decoders.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

using Buffer = std::vector<std::byte>;

class TableBuilder {
 public:
  template <typename T>
  TableBuilder& put(T value) {
    const auto raw = std::as_bytes(std::span(&value, 1));
    for (const std::byte byte : raw) bytes.push_back(byte);
    return *this;
  }
  TableBuilder& text(std::string_view string) {
    for (const char c : string) put(c);
    return put('\0').align(4);
  }
  TableBuilder& align(std::size_t to) {
    bytes.resize((bytes.size() + to - 1) / to * to);
    return *this;
  }
  TableBuilder& descriptor(Address return_address, std::uint16_t flags) {
    return put(return_address).put(flags).put<std::uint16_t>(0);
  }

  Buffer bytes;
};

// Builds a frame table with one descriptor, of a 32-byte frame, and a debug record for M.f in m.ml.
Buffer compact_table(std::uint64_t record, bool long_names = false) {
  TableBuilder table;
  table.put<std::uint64_t>(1)
      .descriptor(0x1010, 32 | 1)
      .put<std::uint32_t>(4)
      .put(record | 16)
      .text("m.ml");
  table.put<std::int32_t>(-8);
  if (long_names) table.put<std::uint16_t>(300).put<std::uint16_t>(0).put<std::int32_t>(0);
  return table.text("M.f").bytes;
}

std::string first_entry(const Buffer& bytes, const ocaml::Format& format) {
  const DataImage data(fuzz::kDataAddress, bytes);
  const auto tables =
      ocaml::parse_frame_tables(data, std::array{fuzz::kDataAddress}, fuzz::kCode, format);
  const auto entry = ocaml::read_debug_entries(data, tables, tables.descriptors.front()).at(0);
  return std::string(entry.function) + " " + std::string(entry.file) + ":" +
         std::to_string(entry.position.line) + ":" + std::to_string(entry.position.column) + " " +
         std::to_string(tables.descriptors[0].frame_size);
}

Buffer oldest_table(Address next_record) {
  TableBuilder table;
  table.put<std::uint64_t>(1).descriptor(0x1010, 32 | 1).align(8).put(fuzz::kDataAddress + 32);
  return table.put(77ULL << 44 | 4ULL << 36 | 16).put(next_record).text("m.ml").bytes;
}

const Buffer& real_plugin() {
  static const std::string file = proc::read_file(SAMPLE_PLUGIN);
  static const Buffer bytes(std::as_bytes(std::span(file)).begin(),
                            std::as_bytes(std::span(file)).end());
  return bytes;
}

// Overwrites a few random bytes between `start` and `end`, often with boundary values such as 0xff.
Buffer mutate(Buffer bytes, std::size_t start, std::size_t end) {
  for (int i = *rc::gen::inRange(1, 8); i > 0; i--) {
    const auto value = *rc::gen::oneOf(rc::gen::element<std::uint8_t>(0, 1, 0x7f, 0x80, 0xff),
                                       rc::gen::arbitrary<std::uint8_t>());
    bytes[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange(start, end))] = std::byte{value};
  }
  return bytes;
}

template <typename Parse>
void count_outcome(Parse parse, int& accepted, int& refused) {
  try {
    parse();
    accepted++;
  } catch (const Error&) {
    refused++;
  }
}

TEST_CASE("each format of debug record gives its position") {
  CHECK(first_entry(oldest_table(0), ocaml::kFormat406) == " m.ml:77:5 32");
  CHECK(first_entry(compact_table(77ULL << 44 | 4ULL << 36), ocaml::kFormat411) ==
        "M.f m.ml:77:5 32");
  CHECK(first_entry(compact_table(77ULL << 51 | 4ULL << 42), ocaml::kFormat52) ==
        "M.f m.ml:77:5 32");
  CHECK(first_entry(compact_table(1ULL << 63 | 70000ULL << 44, true), ocaml::kFormat52) ==
        "M.f m.ml:70000:301 32");
}

TEST_CASE("a frame table that is out of range is an error") {
  const auto parse = [](const TableBuilder& table) {
    return fuzz::read_frame_table(table.bytes, ocaml::kFormat411);
  };
  const auto one = [] { return TableBuilder().put<std::uint64_t>(1); };
  CHECK(parse(one().descriptor(0x1010, 16).align(8)) == 0);
  CHECK_THROWS_AS(parse(TableBuilder().put(~0ULL).descriptor(0x1010, 16).align(8)), Error);
  CHECK_THROWS_AS(parse(one().descriptor(0x99999, 16).align(8)), Error);
  CHECK_THROWS_AS(parse(one().descriptor(0x1010, 0).align(8)), Error);
  CHECK_THROWS_AS(parse(one().descriptor(0x1010, 16 | 1).put<std::uint32_t>(1 << 30)), Error);
  CHECK_THROWS_AS(parse(one().descriptor(0x1010, 16 | 3).put<std::uint32_t>(255)), Error);
}

TEST_CASE("a circular chain of debug records is dropped") {
  CHECK(fuzz::read_frame_table(oldest_table(0), ocaml::kFormat406) == 1);
  CHECK(fuzz::read_frame_table(oldest_table(fuzz::kDataAddress + 32), ocaml::kFormat406) == 0);
}

TEST_CASE("a damaged frame table is read or refused") {
  REQUIRE(fuzz::read_frame_table(oldest_table(0), ocaml::kFormat406) == 1);
  REQUIRE(fuzz::read_frame_table(compact_table(0), ocaml::kFormat411) == 1);
  int accepted = 0;
  int refused = 0;
  CHECK(rc::check([&] {
    const bool oldest = *rc::gen::arbitrary<bool>();
    const Buffer sound = oldest ? oldest_table(0) : compact_table(0);
    const Buffer bytes = mutate(sound, 0, sound.size());
    for (const auto* format : {&ocaml::kFormat52, &ocaml::kFormat411, &ocaml::kFormat406}) {
      // Only a frame table's own format is counted, as another may refuse even the undamaged table.
      const bool counts =
          bytes != sound && format == (oldest ? &ocaml::kFormat406 : &ocaml::kFormat411);
      int ignored = 0;
      count_outcome([&] { fuzz::read_frame_table(bytes, *format); }, counts ? accepted : ignored,
                    counts ? refused : ignored);
    }
  }));
  CHECK(std::min(accepted, refused) > 0);
}

TEST_CASE("a damaged ELF file is read or refused") {
  const Buffer& sound = real_plugin();
  REQUIRE(fuzz::read_elf(sound) > 16);
  const Fd fd(open(SAMPLE_PLUGIN, O_RDONLY));
  const ElfFile elf(fd.get());
  std::vector<std::pair<std::size_t, std::size_t>> parts = {{0, 512},
                                                            {sound.size() - 2048, sound.size()}};
  for (const Section& section : elf.sections()) {
    if (section.range.size() > 0)
      parts.emplace_back(section.offset, section.offset + section.range.size());
  }
  int accepted = 0;
  int refused = 0;
  CHECK(rc::check([&] {
    const auto [start, end] = *rc::gen::elementOf(parts);
    const Buffer bytes = mutate(sound, start, end);
    if (bytes != sound) count_outcome([&] { fuzz::read_elf(bytes); }, accepted, refused);
  }));
  CHECK(std::min(accepted, refused) > 0);
}

TEST_CASE("each decoder reads or refuses its damaged input") {
  for (const fuzz::Decoder& decoder : fuzz::decoders()) {
    CAPTURE(decoder.name);
    REQUIRE_NOTHROW(decoder.read(decoder.seed));
    const Bytes seed = std::as_bytes(std::span(decoder.seed));
    const Buffer sound(seed.begin(), seed.end());
    int accepted = 0;
    int refused = 0;
    CHECK(rc::check([&] {
      const Buffer bytes = mutate(sound, 0, sound.size());
      count_outcome([&] { decoder.read(as_text(bytes)); }, accepted, refused);
    }));
    CHECK(refused > 0);
  }
}

TEST_CASE("a truncated ELF file is refused") {
  for (std::size_t size = 0; size < real_plugin().size(); size += 97) {
    CHECK_THROWS_AS(fuzz::read_elf(Bytes(real_plugin()).first(size)), Error);
  }
}

}  // namespace
}  // namespace ocs
