#include <fmt/core.h>

#include <cmath>
#include <set>

#include "symbolizer/base/text.h"
#include "symbolizer/formats/firefox.h"
#include "symbolizer/formats/json_text.h"

namespace ocs {
namespace {

constexpr double kLargestNumber = 9e15;  // What a double holds exactly.

const Json& member(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::string text_of(const Json& value) {
  if (value.is_null()) return "";
  return printable(value.is_string() ? value.get<std::string>() : value.dump());
}

// From milliseconds.
std::uint64_t time_of(const Json& value) {
  const double time = value.is_null() ? 0 : value.get<double>();
  return static_cast<std::uint64_t>(std::llround(std::clamp(time * 1e6, 0.0, 9e18)));
}

class TableReader {
 public:
  TableReader(const Json& parent, const char* name) : table_(member(parent, name)), name_(name) {
    if (table_.is_null()) return;
    const Json& length = member(table_, "length");
    if (!length.is_number() || length < 0 || length > kLargestNumber)
      throw Error(fmt::format("{} has no length", name));
    size_ = length;
    bool has_columns = size_ == 0;
    for (const auto& column : table_.items()) {
      if (!column.value().is_array()) continue;
      has_columns = true;
      if (column.value().size() != size_)
        throw Error(fmt::format("{}.{} has {} rows, not {}", name, column.key(),
                                column.value().size(), size_));
    }
    if (!has_columns) throw Error(fmt::format("{} has no columns", name));
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  // Null where there is no such column.
  [[nodiscard]] const Json& cell(const char* column, std::size_t row) const {
    const Json& cells = member(table_, column);
    return cells.is_null() ? cells : cells.at(row);
  }

  [[nodiscard]] double number(const char* column, std::size_t row, double if_null, double low,
                              double high = kLargestNumber) const {
    const Json& value = cell(column, row);
    const double number = value.is_number() ? value.get<double>() : if_null;
    if (!(value.is_number() || value.is_null()) || number < low || number > high)
      throw out_of_range(column, row);
    return number;
  }

  // An index below `limit`. If `optional`, null and -1 give kNone.
  template <typename Id = std::uint32_t>
  [[nodiscard]] Id index(const char* column, std::size_t row, std::size_t limit,
                         bool optional = false) const {
    const double value = number(column, row, -1, optional ? -1 : 0, static_cast<double>(limit) - 1);
    if (value != std::floor(value)) throw out_of_range(column, row);
    return value < 0 ? kNone<Id> : static_cast<Id>(static_cast<std::uint32_t>(value));
  }

  // 0 for none.
  [[nodiscard]] std::uint32_t position(const char* column, std::size_t row) const {
    return static_cast<std::uint32_t>(std::max(number(column, row, 0, -1, UINT32_MAX), 0.0));
  }

  [[nodiscard]] std::vector<std::uint64_t> times() const {
    std::vector<std::uint64_t> times;
    const bool absolute = table_.contains("time");
    double time = 0;
    for (std::size_t row = 0; row < size_; row++) {
      time = absolute ? number("time", row, -1, 0) : time + number("timeDeltas", row, -1, 0);
      times.push_back(time_of(std::round(time * 1e3) / 1e3));
    }
    return times;
  }

 private:
  [[nodiscard]] Error out_of_range(const char* column, std::size_t row) const {
    return Error(fmt::format("{}.{} is out of range in row {}: {:.40}", name_, column, row,
                             cell(column, row).dump()));
  }

  const Json& table_;
  const char* name_;
  std::size_t size_ = 0;
};

class Reader {
 public:
  explicit Reader(const Json& document)
      : document_(document), meta_(document.at("meta")), shared_(document.at("shared")) {}

  Profile read() && {
    for (const Json& text : shared_.at("stringArray")) strings_.push_back(text_of(text));
    read_meta();
    read_functions();
    read_frames();
    read_stacks();
    for (const Json& thread : document_.at("threads")) read_track(thread);
    if (profile_.tracks.empty()) throw Error("it has no threads");
    for (const Json& counter : member(document_, "counters")) read_counter(counter);
    return std::move(profile_);
  }

 private:
  [[nodiscard]] const std::string& string(const TableReader& table, const char* column,
                                          std::size_t row) const {
    return strings_[table.index(column, row, strings_.size())];
  }

  void read_meta() {
    profile_.title = text_of(member(meta_, "product"));
    profile_.command = text_of(member(meta_, "arguments"));
    profile_.start_unix_ns = time_of(member(meta_, "startTime"));
    profile_.interval_ns = time_of(meta_.at("interval"));
    if (profile_.interval_ns == 0) throw Error("meta.interval is out of range");
    profile_.duration_ns =
        std::max(time_of(member(meta_, "profilingEndTime")), profile_.interval_ns) -
        profile_.interval_ns;
    for (const Json& section : member(meta_, "extra")) {
      for (const Json& entry : section.at("entries")) {
        const Json& value = entry.at("value");
        Figure figure{text_of(entry.at("label")), Figure::Unit::kText, text_of(value)};
        const auto* format = std::ranges::find(kFigureFormats, text_of(entry.at("format")));
        if (format != kFigureFormats.end() && value.is_number())
          figure = {figure.label, static_cast<Figure::Unit>(format - kFigureFormats.begin()),
                    value.get<double>()};
        profile_.figures.push_back(std::move(figure));
      }
    }
    for (const Json& library : member(document_, "libs")) {
      std::string id = text_of(member(library, "codeId"));
      if (id.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) id.clear();
      profile_.libraries.add({text_of(library.at("path")), id});
    }
  }

  void read_functions() {
    const TableReader functions(shared_, "funcTable");
    const TableReader sources(shared_, "sources");
    const TableReader resources(shared_, "resourceTable");
    for (std::size_t row = 0; row < functions.size(); row++) {
      const auto source = functions.index("source", row, sources.size(), true);
      const auto resource = functions.index<LibraryId>("resource", row, resources.size(), true);
      // We write a resource for each library.
      profile_.functions.add(
          {string(functions, "name", row),
           source == kNone<std::uint32_t> ? "" : string(sources, "filename", source),
           resources.size() == profile_.libraries.size() ? resource : kNone<LibraryId>});
    }
    const TableReader symbols(shared_, "nativeSymbols");
    for (std::size_t row = 0; row < symbols.size(); row++) {
      const Address start = symbols.position("address", row);
      profile_.symbols.add({symbols.index<LibraryId>("libIndex", row, profile_.libraries.size()),
                            {start, start + symbols.position("functionSize", row)},
                            string(symbols, "name", row)});
    }
  }

  void read_frames() {
    std::vector<Category> categories;
    for (const Json& category : member(meta_, "categories")) {
      const auto* known = std::ranges::find(kCategoryNames, text_of(category.at("name")));
      categories.push_back(known == kCategoryNames.end()
                               ? Category::kOther
                               : static_cast<Category>(known - kCategoryNames.begin()));
    }
    const TableReader frames(shared_, "frameTable");
    for (std::size_t row = 0; row < frames.size(); row++) {
      const auto category = frames.index("category", row, categories.size(), true);
      std::ignore = frames.index("lib", row, profile_.libraries.size(), true);
      profile_.frames.add(
          {.function = frames.index<FunctionId>("func", row, profile_.functions.size()),
           .category = category == kNone<std::uint32_t> ? Category::kOther : categories[category],
           .inline_depth = static_cast<std::uint8_t>(frames.number("inlineDepth", row, 0, 0, 255)),
           .line = frames.position("line", row),
           .column = frames.position("column", row),
           .symbol = frames.index<SymbolId>("nativeSymbol", row, profile_.symbols.size(), true),
           .address = frames.position("address", row)});
    }
  }

  void read_stacks() {
    const TableReader stacks(shared_, "stackTable");
    for (std::size_t row = 0; row < stacks.size(); row++) {
      const auto offset = stacks.index("prefixOffset", row, row + 1);
      stacks_.push_back(
          profile_.stacks.intern(offset == 0 ? kNone<StackId> : stacks_[row - offset],
                                 stacks.index<FrameId>("frame", row, profile_.frames.size())));
    }
  }

  StackId stack_at(const TableReader& table, std::size_t row) {
    const auto index =
        table.index("stack", row, stacks_.size(), table.cell("stack", row).is_null());
    if (index != kNone<std::uint32_t>) return stacks_[index];
    if (no_stack_ == kNone<StackId>) {
      const auto name = fmt::format("{}no stack]", kIncompletePrefix);
      no_stack_ =
          profile_.stacks.intern(no_stack_, profile_.frames.add({profile_.functions.add({name})}));
    }
    return no_stack_;
  }

  // `scale` turns the table's weights into ours. An allocation survives unless a later row frees
  // it.
  std::vector<Sample> read_samples(const TableReader& table, double scale, bool has_frees) {
    const std::vector<std::uint64_t> times = table.times();
    std::vector<Sample> samples;
    std::set<double> freed;
    for (std::size_t row = table.size(); row-- > 0;) {
      const double weight = table.number("weight", row, 1, has_frees ? -kLargestNumber : 0) * scale;
      const double address = table.number("memoryAddress", row, -1, -1);
      const StackId stack = stack_at(table, row);
      if (weight < 0) freed.insert(address);
      if (weight < 0.5) continue;
      if ((total_weight_ += weight) > kLargestNumber) throw Error("its weights are too large");
      samples.push_back({times[row], static_cast<std::uint64_t>(std::llround(weight)), stack,
                         address >= 0 && freed.erase(address) == 0, is_in_major_heap(address)});
      profile_.duration_ns = std::max(profile_.duration_ns, times[row]);
    }
    std::ranges::reverse(samples);
    std::ranges::stable_sort(samples, {}, &Sample::time);
    return samples;
  }

  void read_track(const Json& thread) {
    const Json& end = member(thread, "unregisterTime");
    Track track{.name = text_of(thread.at("name")),
                .process_name = text_of(thread.value("processName", thread.at("name"))),
                .pid = text_of(thread.at("pid")),
                .tid = text_of(thread.at("tid")),
                .main = member(thread, "isMainThread") == true,
                .start = time_of(member(thread, "registerTime")),
                .end = end.is_null() ? std::nullopt : std::optional(time_of(end))};
    const Json& type = member(thread.at("samples"), "weightType");
    if (type == "bytes") throw Error("the samples of thread " + track.name + " are not of time");
    const double scale = type == "tracing-ms" ? 1e6 / static_cast<double>(profile_.interval_ns) : 1;
    track.samples = read_samples({thread, "samples"}, scale, false);
    track.allocations = read_samples({thread, "nativeAllocations"}, 1, true);

    const TableReader markers(thread, "markers");
    for (std::size_t row = 0; row < markers.size(); row++) {
      const Json& data = markers.cell("data", row);
      if (member(data, "type") != kRunMarker) continue;
      track.runs.push_back(
          {text_of(data.at("command")), data.at("pid").get<std::uint32_t>(),
           time_of(markers.cell("startTime", row)), time_of(markers.cell("endTime", row)),
           data.contains("cpu") ? std::optional(time_of(data["cpu"])) : std::nullopt,
           text_of(data.at("outcome"))});
    }
    profile_.tracks.push_back(std::move(track));
  }

  void read_counter(const Json& entry) {
    const Json& display = entry.at("display");
    Counter counter{.name = text_of(entry.at("name")),
                    .description = text_of(entry.at("description")),
                    .track = entry.at("mainThreadIndex").get<std::uint32_t>(),
                    .in_bytes = member(display, "unit") == "bytes",
                    .is_rate = member(display, "graphType") == "line-rate"};
    if (counter.track >= profile_.tracks.size())
      throw Error("a counter's mainThreadIndex is out of range");
    const TableReader table(entry, "samples");
    for (const std::uint64_t time : table.times()) {
      const double change = table.number("count", counter.changes.size(), 0, -kLargestNumber);
      counter.changes.push_back({time, std::llround(change)});
    }
    profile_.counters.push_back(std::move(counter));
  }

  const Json& document_;
  const Json& meta_;
  const Json& shared_;
  Profile profile_;
  std::vector<std::string> strings_;
  std::vector<StackId> stacks_;  // By row.
  StackId no_stack_ = kNone<StackId>;
  double total_weight_ = 0;
};

}  // namespace

Profile read_firefox(std::string_view text) {
  const Json document = parse_json(text);
  const Json& version = member(member(document, "meta"), "preprocessedProfileVersion");
  if (version.is_null()) throw Error("it is JSON, but not a processed Firefox Profiler file");
  if (version != kFirefoxVersion) {
    throw Error(
        fmt::format("it has version {:.20} of the profile format, and ocsampled reads version {}",
                    version.dump(), kFirefoxVersion),
        "use the file that ocsampled wrote: the web site upgrades those that it saves");
  }
  try {
    return Reader(document).read();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw Error(
        fmt::format("it is not a whole profile: {}", message.substr(message.find("] ") + 2)));
  }
}

}  // namespace ocs
