// The field numbers of pprof's profile.proto, and a reader of its messages.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

namespace ocs::pprof {

enum Field : protozero::pbf_tag_type {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kStringTable,
  kTimeNanos = 9,
  kDurationNanos,
  kPeriodType,
  kPeriod,
  kDefaultSampleType = 14,
};

// perf's name for the kernel's mapping, which pprof's tools know.
constexpr std::string_view kKernelMapping = "[kernel.kallsyms]";

// Reads the fields of one message by their numbers. Each call scans the message, and throws a
// protozero::exception if it is malformed.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  // Visits each string or submessage of a repeated field.
  void for_each(protozero::pbf_tag_type field, auto visit) const {
    for (protozero::pbf_reader reader = open();
         reader.next(field, protozero::pbf_wire_type::length_delimited);) {
      const protozero::data_view view = reader.get_view();
      visit(std::string_view(view.data(), view.size()));
    }
  }

  // Returns the values of a repeated field, which a writer may or may not have packed.
  [[nodiscard]] std::vector<std::uint64_t> numbers(protozero::pbf_tag_type field) const {
    std::vector<std::uint64_t> values;
    for (protozero::pbf_reader reader = open(); reader.next(field);) {
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        values.push_back(reader.get_uint64());
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        for (const std::uint64_t value : reader.get_packed_uint64()) values.push_back(value);
      } else {
        reader.skip();
      }
    }
    return values;
  }

  // A field that is absent is 0.
  [[nodiscard]] std::uint64_t number(protozero::pbf_tag_type field) const {
    const std::vector<std::uint64_t> values = numbers(field);
    return values.empty() ? 0 : values.back();
  }

 private:
  [[nodiscard]] protozero::pbf_reader open() const { return {bytes_.data(), bytes_.size()}; }

  std::string_view bytes_;
};

}  // namespace ocs::pprof
