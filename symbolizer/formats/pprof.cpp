#include "symbolizer/formats/pprof.h"

#include <array>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/formats/pprof_message.h"

namespace ocs {
namespace {

using protozero::pbf_writer;
using enum pprof::Field;

// pprof's ids count from 1, and 0 means none.
template <typename Id>
std::uint64_t id_of(Id id) {
  return id == kNone<Id> ? 0 : std::uint64_t{index_of(id)} + 1;
}

// Adds a protobuf submessage whose fields 1, 2, 3 and so on have the values `numbers`.
pbf_writer add_message(pbf_writer& parent, protozero::pbf_tag_type tag,
                       std::initializer_list<std::uint64_t> numbers) {
  pbf_writer message(parent, tag);
  protozero::pbf_tag_type field = 1;
  for (const std::uint64_t number : numbers) message.add_uint64(field++, number);
  return message;
}

class Writer {
 public:
  Writer(const Profile& profile, const Sink& sink) : profile_(profile), sink_(sink) { string(""); }

  void write(Measure measure) {
    for (const Measure& each : kMeasures) {
      if (each.series != measure.series && each.series != default_measure(profile_).series &&
          !profile_.has_samples(each.series))
        continue;
      // pprof's tools expect the sample type for CPU time to follow one that counts the samples.
      if (each.is_cpu_time()) add_column(each, 1, "samples", "count");
      add_column(each, each.is_cpu_time() ? profile_.interval_ns : 1, each.pprof_type,
                 pprof_unit(each));
    }
    add_message(out_, kPeriodType, {string(kMeasures[0].pprof_type), string("nanoseconds")});
    out_.add_uint64(kPeriod, profile_.interval_ns);
    out_.add_uint64(kTimeNanos, profile_.start_unix_ns);
    out_.add_uint64(kDurationNanos, profile_.duration_ns);
    out_.add_uint64(kDefaultSampleType, string(measure.pprof_type));
    for (const Track& track : profile_.tracks) write_samples(track);
    write_code();
    for (const GroupId id : strings_.ids()) out_.add_string(kStringTable, strings_[id]);
    sink_(buffer_);
  }

 private:
  std::uint64_t string(const std::string& text) { return index_of(strings_.add(text)); }

  void add_column(Measure measure, std::uint64_t scale, const char* type, const char* unit) {
    columns_.emplace_back(measure, scale);
    add_message(out_, kSampleType, {string(type), string(unit)});
  }

  void write_samples(const Track& track) {
    std::map<StackId, std::vector<std::uint64_t>> values;
    for (std::size_t i = 0; i < columns_.size(); i++) {
      const Measure measure = columns_[i].first;
      for_each_sample(profile_, track, measure, [&](const Sample& sample) {
        values.try_emplace(site_of(profile_, measure, sample.stack), columns_.size())
            .first->second[i] += sample.weight;
      });
    }
    for (auto& [stack, value] : values) {
      for (std::size_t i = 0; i < value.size(); i++)
        value[i] = saturating_product(value[i], columns_[i].second);
      std::vector<std::uint64_t> locations;
      for (const FrameId frame : profile_.stacks.path(stack)) locations.push_back(id_of(frame));
      {
        pbf_writer sample(out_, kSample);
        sample.add_packed_uint64(1, locations.rbegin(), locations.rend());
        sample.add_packed_uint64(2, value.begin(), value.end());
        for (const auto& [label, text] :
             {std::pair("process", &track.process_name), {"thread", &track.name}}) {
          if (!text->empty()) add_message(sample, 3, {string(label), string(*text)});
        }
      }
      sink_(buffer_);
      buffer_.clear();
    }
  }

  void write_code() {
    // pprof takes the first mapping for the main program, so shared libraries go last. A mapping's
    // last three fields are has_functions, has_filenames and has_line_numbers.
    std::vector<LibraryId> libraries;
    for (const LibraryId id : profile_.libraries.ids()) libraries.push_back(id);
    std::stable_partition(libraries.begin(), libraries.end(), [&](LibraryId id) {
      return profile_.libraries[id].path.find(".so") == std::string::npos;
    });
    // Parca needs the mappings' ids to run from 1 in order.
    std::map<LibraryId, std::uint64_t> mappings = {{kNone<LibraryId>, 0}};
    const auto add_mapping = [&](std::uint64_t mapping, const Library& library) {
      const std::uint64_t start = mapping << 32;
      add_message(out_, kMapping,
                  {mapping, start, start + UINT32_MAX, 0, string(library.path),
                   string(library.build_id), 1, 1, 1});
    };
    for (const LibraryId id : libraries)
      add_mapping(mappings.emplace(id, mappings.size()).first->second, profile_.libraries[id]);
    const std::uint64_t kernel = mappings.size();
    if (std::ranges::count(profile_.frames, Category::kKernel, &Frame::category) != 0)
      add_mapping(kernel, {std::string(pprof::kKernelMapping), ""});
    for (const FrameId id : profile_.frames.ids()) {
      const Frame& frame = profile_.frames[id];
      const std::uint64_t mapping = frame.category == Category::kKernel
                                        ? kernel
                                        : mappings.at(profile_.functions[frame.function].library);
      pbf_writer location =
          add_message(out_, kLocation, {id_of(id), mapping, mapping << 32 | frame.address});
      add_message(location, 4, {id_of(frame.function), frame.line});
    }
    // system_name is left empty, or pprof would "demangle" the brackets out of a function's name.
    for (const FunctionId id : profile_.functions.ids()) {
      const Function& function = profile_.functions[id];
      add_message(out_, kFunction, {id_of(id), string(function.name), 0, string(function.file)});
    }
  }

  const Profile& profile_;
  const Sink& sink_;
  std::string buffer_;
  pbf_writer out_{buffer_};
  GroupNames strings_;
  // The measure of each pprof sample type, and the factor from its weights to pprof's unit.
  std::vector<std::pair<Measure, std::uint64_t>> columns_;
};

}  // namespace

void write_pprof(const Profile& profile, Measure measure, const Sink& sink) {
  Writer(profile, sink).write(measure);
}

}  // namespace ocs
