#include "tests/fuzz/types.h"

#include "daemon/linux/proc.h"
#include "symbolizer/ocaml/marshal.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

using namespace std::string_literals;

Bytes bytes_of_text(const std::string& text) { return std::as_bytes(std::span(text)); }

// Puts the header of Marshal's plain format before `body`.
std::string marshalled(const std::string& body) {
  std::string text = "\x84\x95\xa6\xbe";
  for (const int shift : {24, 16, 8, 0}) text += static_cast<char>(body.size() >> shift);
  return text + std::string(12, '\0') + body;
}

std::string error_of_decoding(const std::string& text, void (*use)(ocaml::Value) = nullptr) try {
  ByteReader input(bytes_of_text(text));
  const ocaml::Marshalled data(input);
  if (use != nullptr) use(data.root());
  return "";
} catch (const Error& error) {
  return error.what();
}

TEST_CASE("a marshalled value keeps its integers, strings and sharing") {
  // OCaml writes this for `let s = "ab" in (s, 1.5, [300; -1], 7L, s)`.
  const std::string text = marshalled(
      "\xd0\x22"
      "ab\x0c\0\0\0\0\0\0\xf8\x3f\xa0\x01\x01\x2c\xa0\0\xff\x40\x19_j\0\0\0\0\0\0\0\0\x07\x04\x05"s);
  ByteReader input(bytes_of_text(text));
  const ocaml::Marshalled data(input);
  CHECK(input.remaining() == 0);
  CHECK(data.root()[0].text() == "ab");
  CHECK(data.root()[2].list().at(0).integer() == 300);
  CHECK(data.root()[2].list().at(1).integer() == INT32_MAX);
  CHECK(data.root()[4].identity() == data.root()[0].identity());
}

TEST_CASE("a marshalled value cannot take more time or memory than its size") {
  const auto has = [](const std::string& error, const char* part) {
    return error.find(part) != std::string::npos;
  };
  CHECK(has(error_of_decoding(marshalled("\x08\xff\xff\xfc\x00"s)), "not laid out"));
  CHECK(has(error_of_decoding("\x84\x95\xa6\xbe\x7f\0\0\0"s), "over 128 MiB"));
  CHECK(has(error_of_decoding("\x84\x95\xa6\xbd\x0b\x01\xff\xff\xff\xff\x7f\0"s), "over 128 MiB"));
  const std::string cycle = marshalled("\xa0\x41\x04\x01");
  CHECK(has(error_of_decoding(cycle, [](ocaml::Value list) { std::ignore = list.list(); }),
            "not laid out"));
  CHECK(has(error_of_decoding(cycle,
                              [](ocaml::Value list) {
                                while (list.is_block()) list = list[1];
                              }),
            "cyclic"));
  CHECK(error_of_decoding(marshalled(std::string(1'000'000, '\x90') + '\x40')).empty());
}

TEST_CASE("types are spelled as in the source") {
  const auto types = fuzz::read_types(bytes_of_text(proc::read_file(SAMPLE_CMT)));
  CHECK(types.at("Type_features.pair") == "Type_features.first list * int");
  CHECK(types.at("Type_features.Outer.Inner.held") == "Type_features.Outer.Inner.t list");
  CHECK(types.at("Type_features.many") == "string -> (int -> _) -> _ list");
  CHECK(types.at("Type_features.optional") == "?start:int -> unit -> int");
  CHECK(types.at("Type_features.perfect") == "Type_features.nested list Type_features.perfect");
  // The standard library's files are not given here.
  CHECK(types.at("Type_features.stack") == "_");
}

TEST_CASE("a damaged .cmt file gives types or an error") {
  const std::string original = proc::read_file(SAMPLE_CMT);
  std::size_t refused = 0;
  constexpr std::size_t kTrials = 40;
  for (std::size_t trial = 0; trial < kTrials; trial++) {
    std::string damaged = original;
    std::as_writable_bytes(std::span(damaged))[(trial + 1) * original.size() / (kTrials + 1)] ^=
        std::byte{1} << trial % 8;
    try {
      const std::size_t values = fuzz::read_types(bytes_of_text(damaged)).size();
      CHECK(values > 0);
    } catch (const Error&) {
      refused++;
    }
  }
  CHECK(refused > 0);
}

}  // namespace
}  // namespace ocs
