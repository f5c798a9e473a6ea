#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <numeric>
#include <unordered_map>

#include "symbolizer/base/error.h"
#include "symbolizer/formats/foreign_names.h"
#include "symbolizer/formats/pprof.h"
#include "symbolizer/formats/pprof_message.h"
#include "symbolizer/model/live.h"
#include "symbolizer/model/stack_builder.h"

namespace ocs::pprof {
namespace {

constexpr std::size_t kMostInlinedFrames = 255;
// A file refers to each name and location many times, so what it may expand to has a limit.
constexpr std::size_t kMostGrowth = 64;
constexpr std::uint64_t kMostWeight = std::uint64_t{1} << 62;
constexpr std::uint64_t kShortestIntervalNs = 1000;

template <typename Row>
const Row& find_row(const std::unordered_map<std::uint64_t, Row>& rows, std::uint64_t id,
                    const char* kind) {
  const auto found = rows.find(id);
  if (found == rows.end()) throw Error(fmt::format("its {} {} is missing", kind, id));
  return found->second;
}

class ProfileReader {
 public:
  ProfileReader(std::string_view bytes, const std::string& title)
      : file_(bytes), budget_(kMostGrowth * bytes.size() + (1 << 24)) {
    file_.for_each(kStringTable, [&](std::string_view text) { strings_.push_back(text); });
    profile_.title = printable(title);
    profile_.start_unix_ns = file_.number(kTimeNanos);
  }

  Profile read() && {
    read_columns();
    choose_interval();
    read_locations();
    // The peak is the only stratum of time. What is alive at the end has an empty one.
    profile_.sampling.strata = {{0, 1}, {1, 1}};
    file_.for_each(kSample, [&](std::string_view bytes) { read_sample(Message(bytes)); });
    if (profile_.tracks.empty()) throw Error("it has no samples");
    mark_live(profile_);
    return std::move(profile_);
  }

 private:
  struct Place {
    PlaceId id;
    std::size_t frames;
    FrameId wait = kNone<FrameId>;  // ocsampled ends the stack of a wait with its kind.
  };

  void spend(std::size_t bytes) {
    if (bytes > budget_)
      throw Error(
          fmt::format("its names and stacks expand to over {} times its size", kMostGrowth));
    budget_ -= bytes;
  }

  [[nodiscard]] std::string_view string(const Message& message, protozero::pbf_tag_type field) {
    const std::uint64_t index = message.number(field);
    if (index >= strings_.size()) throw Error(fmt::format("its string {} is missing", index));
    spend(strings_[index].size());
    return strings_[index];
  }

  [[nodiscard]] std::string type_of(std::string_view bytes) {
    return fmt::format("{}/{}", string(Message(bytes), 1), string(Message(bytes), 2));
  }

  [[nodiscard]] std::optional<std::size_t> column_of(std::string_view type) const {
    const auto found = std::ranges::find(types_, type);
    return found == types_.end() ? std::nullopt
                                 : std::optional<std::size_t>(found - types_.begin());
  }

  // Wall time has no column, as it is the sum of two others.
  void read_columns() {
    file_.for_each(kSampleType, [&](std::string_view bytes) { types_.push_back(type_of(bytes)); });
    for (const Measure& measure : kMeasures) {
      const auto column = column_of(fmt::format("{}/{}", measure.pprof_type, pprof_unit(measure)));
      if (column && !measure.adds_cpu_time) columns_.emplace_back(measure, *column);
    }
    promoted_ = column_of("promoted/bytes");
    // Counts may be of wall time too, which the period's type or another column then says.
    file_.for_each(kPeriodType, [&](std::string_view bytes) { period_type_ = type_of(bytes); });
    counts_samples_ = types_ == std::vector<std::string>{"samples/count"} &&
                      starts_with_any(period_type_, {"cpu/", "samples/", "/"});
    if (counts_samples_) columns_.emplace_back(kCpuTime, 0);
    if (columns_.empty()) {
      throw Error(
          fmt::format("its sample types are {:.200}, with a period of {:.50}",
                      printable(fmt::format("{}", fmt::join(types_, ", "))),
                      printable(period_type_)),
          "ocsampled reads cpu, samples, alloc_space, inuse_space and the others that it writes");
    }
  }

  // CPU time is kept as a count of intervals, so the interval must divide every sample's time. A
  // server that has merged several rates may give a period that does not.
  void choose_interval() {
    const std::uint64_t period = file_.number(kPeriod);
    if (period > kMostWeight) throw Error("its period is out of range");
    if (period_type_.ends_with("/bytes")) profile_.sampling.sample_bytes = period;
    std::uint64_t interval = profile_.summed_sample_ns =
        period_type_.ends_with("/nanoseconds") ? period : 0;
    if (const auto column = column_of("cpu/nanoseconds")) {
      file_.for_each(kSample, [&](std::string_view bytes) {
        interval = std::gcd(interval, values_of(Message(bytes))[*column]);
      });
    }
    profile_.interval_ns =
        interval == 0 ? kFoldedIntervalNs : std::max(interval, kShortestIntervalNs);
    if (profile_.summed_sample_ns == 0 && !counts_samples_)
      profile_.summed_sample_ns = std::max(interval, kFoldedIntervalNs);
  }

  void read_locations() {
    std::unordered_map<std::uint64_t, Library> libraries = {{0, {}}};
    file_.for_each(kMapping, [&](std::string_view bytes) {
      const Message mapping(bytes);
      libraries[mapping.number(1)] = {std::string(string(mapping, 5)), ""};
    });
    std::vector<std::string_view> names;
    std::unordered_map<std::uint64_t, std::pair<std::size_t, std::string_view>> functions;
    file_.for_each(kFunction, [&](std::string_view bytes) {
      const Message function(bytes);
      functions[function.number(1)] = {names.size(), string(function, 4)};
      names.push_back(string(function, string(function, 2).empty() ? 3 : 2));
    });
    const std::vector<Location> named = name_foreign_frames(names);
    file_.for_each(kLocation, [&](std::string_view bytes) {
      const Message message(bytes);
      const Library& library = find_row(libraries, message.number(2), "mapping");
      spend(library.path.size());
      // A location's last line is that of the function into which the others are inlined.
      std::vector<SourceFrame> frames;
      Location location;
      message.for_each(4, [&](std::string_view line) {
        if (frames.size() == kMostInlinedFrames)
          throw Error("a location has too many inlined frames");
        const auto [index, file] = find_row(functions, Message(line).number(1), "function");
        spend(names[index].size() + file.size());
        location = named[index];
        frames.insert(frames.begin(), {location.frames[0].function, std::string(file),
                                       static_cast<std::uint32_t>(Message(line).number(2))});
      });
      if (frames.empty())
        location =
            label(fmt::format("{}@{:#x}", base_name(library.path), message.number(3)), Role::kC);
      if (!frames.empty()) location.frames = std::move(frames);
      places_[message.number(1)] = add_place(std::move(location), library);
    });
  }

  Place add_place(Location location, const Library& library) {
    const bool is_kernel = library.path.starts_with("[kernel");
    if (is_kernel) location.role = Role::kKernel;
    if (location.role == Role::kHelper && library.path.find(".so") != std::string::npos)
      location.role = Role::kC;
    Place place{kNone<PlaceId>, location.frames.size()};
    for (std::size_t index = 0; index < kCategoryNames.size(); index++) {
      const auto kind = static_cast<Category>(index);
      if (is_wait(kind) && location.frames[0].function == fmt::format("[{}]", name_of(kind)))
        place.wait =
            profile_.frames.add({profile_.functions.add({location.frames[0].function}), kind});
    }
    place.id = builder_.add_place(std::move(location),
                                  is_kernel || library.path.empty() ? nullptr : &library);
    return place;
  }

  [[nodiscard]] std::vector<std::uint64_t> values_of(const Message& sample) const {
    std::vector<std::uint64_t> values = sample.numbers(2);
    if (values.size() != types_.size())
      throw Error("a sample does not have one value for each type");
    if (std::ranges::max(values) > INT64_MAX)
      throw Error("it has negative values, as the difference of two profiles does",
                  "give the two profiles to ocsampled diff");
    return values;
  }

  StackId stack_of(const Message& sample, bool is_wait) {
    const std::vector<std::uint64_t> ids = sample.numbers(1);
    StackBuilder::Tip tip;
    for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
      const Place& place = find_row(places_, *id, "location");
      spend(place.frames * sizeof(FrameId));
      if (is_wait && place.wait != kNone<FrameId>)
        return profile_.stacks.intern(tip.stack, place.wait);
      tip = builder_.push(tip, place.id);
    }
    if (is_wait) throw Error("the stack of a wait does not end in its kind");
    return ids.empty() ? builder_.push(tip, no_stack_).stack : tip.stack;
  }

  Track& track_of(const Message& sample) {
    std::map<std::string_view, std::string> labels = {{"process", profile_.title}};
    sample.for_each(3, [&](std::string_view bytes) {
      const std::string_view key = string(Message(bytes), 1);
      if (key == "process" || key == "thread") labels[key] = printable(string(Message(bytes), 2));
    });
    const std::string& process = labels["process"];
    const std::string& thread = labels.try_emplace("thread", process).first->second;
    const auto [entry, added] = tracks_.try_emplace({process, thread}, tracks_.size());
    if (added)
      profile_.tracks.push_back(
          {thread, process,
           fmt::format("process-{}",
                       processes_.try_emplace(process, processes_.size()).first->second),
           fmt::format("track-{}", tracks_.size()), thread == process});
    return profile_.tracks[entry->second];
  }

  void read_sample(const Message& sample) {
    const std::vector<std::uint64_t> values = values_of(sample);
    for (const auto& [measure, column] : columns_) {
      std::uint64_t weight = values[column];
      if (weight > kMostWeight - total_weight_) throw Error("its weights are too large");
      total_weight_ += weight;
      if (measure.is_cpu_time() && !counts_samples_)
        weight = (weight + profile_.interval_ns / 2) / profile_.interval_ns;
      // The promoted bytes are a part of the allocated ones, and become a sample of their own.
      if (measure.series == SeriesId::kAllocation && measure.with == 0 && promoted_)
        weight -= std::min(weight, values[*promoted_]);
      if (weight == 0) continue;
      const bool is_live = measure.with == kLive;
      track_of(sample).series[measure.series].push_back(
          {.time = 0,
           .weight = weight,
           .stack = stack_of(sample, measure.series == SeriesId::kWait),
           .labels = is_live ? kAliveAtEnd : measure.with,
           .stratum = is_live ? 1U : 0U});
    }
  }

  Message file_;
  std::size_t budget_;
  std::vector<std::string_view> strings_;
  std::vector<std::string> types_;
  std::vector<std::pair<Measure, std::size_t>> columns_;
  std::optional<std::size_t> promoted_;
  std::string period_type_ = "/";
  bool counts_samples_ = false;
  std::uint64_t total_weight_ = 0;
  Profile profile_;
  StackBuilder builder_{profile_};
  PlaceId no_stack_ = builder_.add_place(label(std::string(kNoStack)));
  std::unordered_map<std::uint64_t, Place> places_;
  std::map<std::pair<std::string, std::string>, std::size_t> tracks_;
  std::map<std::string, std::size_t> processes_;
};

}  // namespace
}  // namespace ocs::pprof

namespace ocs {

// Every pprof file has an empty string, whose length is a zero byte that no text file has.
bool is_pprof(std::string_view bytes) try {
  bool has_empty_string = false;
  pprof::Message(bytes).for_each(pprof::kStringTable,
                                 [&](std::string_view text) { has_empty_string |= text.empty(); });
  return has_empty_string;
} catch (const protozero::exception&) {
  return false;
}

Profile read_pprof(std::string_view bytes, const std::string& title) try {
  return pprof::ProfileReader(bytes, title).read();
} catch (const protozero::exception& error) {
  throw Error(fmt::format("it is not a whole pprof file: {}", error.what()));
}

}  // namespace ocs
