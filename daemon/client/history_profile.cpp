#include "daemon/client/history_profile.h"

#include <fmt/core.h>

#include "daemon/capture/export.h"
#include "daemon/client/client.h"
#include "daemon/history/bucket.h"
#include "daemon/terminal/quantities.h"
#include "symbolizer/base/text.h"
#include "symbolizer/profile/namesakes.h"
#include "symbolizer/profile/stack_builder.h"

namespace ocs {
namespace {

class HistoryReader {
 public:
  explicit HistoryReader(const Request& request)
      : request_(request),
        start_(request.since),
        end_(std::min(request.until, read_clock(CLOCK_REALTIME))) {}

  void take(const Message& message) {
    const nlohmann::json& fields = message.fields;
    if (message.is("location")) {
      const Library& library = files_.at(fields.at("file"));
      places_[fields.at("id")] = builder_.add_place(decode_location(fields.at("location")),
                                                    library.path.empty() ? nullptr : &library);
    } else if (message.is("bucket")) {
      add_bucket(fields, message.payload);
    } else if (message.is("file")) {
      files_[fields.at("id")] = {fields.at("path"), fields.at("build_id")};
    } else if (message.is("process")) {
      add_process(fields);
    } else if (message.is("gap")) {
      add_caveat(fmt::format("samples are missing from {} to {}: {}",
                             show_moment(fields.at("start_ns")), show_moment(fields.at("end_ns")),
                             fields.at("reason").get<std::string>()));
    } else if (message.is("extent") && fields.at("start_ns") > start_) {
      start_ = fields.at("start_ns");
      add_caveat("the history goes back only to " + show_moment(start_));
    }
  }

  Profile finish() && {
    profile_.title = "history from " + show_moment(start_);
    profile_.start_unix_ns = start_;
    profile_.duration_ns = std::max(end_, start_ + 1) - start_;
    profile_.interval_ns =
        batches_.empty() ? kSecond / 99 : std::ranges::min(batches_, {}, &Batch::interval).interval;
    // If the rate was changed, weights count the shortest interval. Remainders carry over.
    Time remainder = 0;
    for (const Batch& batch : batches_) {
      for (RawSample& sample : std::span(*batch.samples).subspan(batch.first, batch.count)) {
        remainder += sample.weight * batch.interval;
        sample.weight = static_cast<std::uint32_t>(remainder / profile_.interval_ns);
        remainder %= profile_.interval_ns;
      }
    }
    export_tracks(lifetimes_, stacks_, start_, request_.settings.tracks, profile_);
    return std::move(profile_);
  }

 private:
  struct Batch {
    std::vector<RawSample>* samples;
    std::size_t first;
    std::size_t count;
    Time interval;
  };

  void add_caveat(const std::string& text) {
    profile_.figures.push_back({kCaveat, Figure::Unit::kText, printable(text)});
  }

  void add_process(const nlohmann::json& fields) {
    Lifetime& lifetime = *lifetimes_.emplace_back(
        std::make_shared<Lifetime>(Lifetime{.pid = fields.at("pid"),
                                            .start = fields.at("start_ns"),
                                            .program = fields.at("program"),
                                            .command = fields.at("command")}));
    if (fields.at("end_ns").is_null() || fields["end_ns"] > request_.until) return;
    lifetime.end = fields["end_ns"].get<Time>();
    if (!fields.at("cpu_ns").is_null()) lifetime.cpu_ns = fields["cpu_ns"].get<Time>();
    if (!fields.at("wait_status").is_null())
      lifetime.wait_status = fields["wait_status"].get<int>();
  }

  void add_bucket(const nlohmann::json& fields, std::string_view bytes) {
    const Time start = fields.at("start_ns");
    std::vector<RawSample> samples;
    std::vector<StackBuilder::Tip> tips = {{}};
    decode_bucket(bytes, [&](std::size_t shared, std::span<const std::uint64_t> others,
                             std::span<const Tick> ticks) {
      tips.resize(shared + 1);
      for (const std::uint64_t id : others)
        tips.push_back(builder_.push(tips.back(), places_.at(id)));
      const RawStackId stack = stacks_.add(tips.back().stack);
      for (const auto [since_start, weight] : ticks) {
        const Time time = start + since_start;
        if (time >= start_ && time < end_) samples.push_back({time, stack, weight});
      }
    });
    if (samples.empty() || lifetimes_.empty()) return;
    std::ranges::sort(samples, {}, &RawSample::time);
    Thread& thread = lifetimes_.back()->threads[fields.at("tid")];
    thread.name = fields.at("thread_name");
    batches_.push_back({&thread.samples, thread.samples.size(), samples.size(),
                        std::max(fields.at("interval_ns").get<Time>(), Time{1})});
    thread.samples.insert(thread.samples.end(), samples.begin(), samples.end());
  }

  const Request& request_;
  Time start_;  // Like all times here, since 1970.
  Time end_;
  Profile profile_;
  StackBuilder builder_{profile_};
  std::map<std::uint64_t, Library> files_;
  std::unordered_map<std::uint64_t, PlaceId> places_;
  Table<RawStackId, StackId> stacks_;
  std::vector<std::shared_ptr<Lifetime>> lifetimes_;
  std::vector<Batch> batches_;
};

}  // namespace

Profile fetch_history(const std::string& socket, const Request& request) {
  Client client(socket, request);
  HistoryReader reader(request);
  for (Message message = client.next(); !message.is("end"); message = client.next())
    reader.take(message);
  Profile profile = std::move(reader).finish();
  separate_namesakes({&profile});
  shorten_recursion(profile, request.settings.recursion);
  return profile;
}

}  // namespace ocs
