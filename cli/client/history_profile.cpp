#include "cli/client/history_profile.h"

#include <fmt/core.h>

#include "cli/client/client.h"
#include "daemon/log/log.h"
#include "daemon/model/build_profile.h"
#include "daemon/protocol/batch_messages.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/base/text.h"

namespace ocs {

static std::string describe_gap(const nlohmann::json& gap) {
  return fmt::format("samples are missing from {} to {}: {}", show_moment(gap.at("start_ns")),
                     show_moment(gap.at("end_ns")), gap.at("reason").get<std::string>());
}

Batch fetch_batch(const std::string& socket, const Request& request) {
  Client client(socket, request);
  BatchReader reader;
  reader.from = request.since;
  reader.until = request.until;
  const Time end = reader.to = std::min(request.until, read_clock(CLOCK_REALTIME));
  std::vector<Figure> caveats;
  const auto add_caveat = [&](const std::string& text) {
    caveats.push_back({kCaveat, Figure::Unit::kText, printable(text)});
  };
  for (Message message = client.next(); !message.is("end"); message = client.next()) {
    const nlohmann::json& fields = message.fields;
    if (message.is("gap")) {
      add_caveat(describe_gap(fields));
    } else if (message.is("extent") && fields.at("start_ns") > reader.from) {
      reader.from = fields.at("start_ns");
      add_caveat("the history goes back only to " + show_moment(reader.from));
    }
    reader.take(message);
  }
  const Time start = reader.from;
  Batch batch = std::move(reader).finish();
  batch.start = start;
  batch.end = std::max(end, start + 1);
  if (batch.interval == 0) batch.interval = kSecond / 99;
  batch.figures = std::move(caveats);
  return batch;
}

Profile profile_of_history(Batch batch, const Settings& settings) {
  Profile profile = build_profile(std::move(batch), settings);
  profile.title = "history from " + show_moment(profile.start_unix_ns);
  return profile;
}

std::optional<Page> fetch_page(const std::string& socket, Cursor after, std::uint64_t last_bucket) {
  Client client(socket,
                {.type = Request::Type::kExport, .after = after, .last_bucket = last_bucket});
  const Message page = client.next();
  if (!page.is("page")) return std::nullopt;
  const Time start = page.fields.at("start_ns");
  const Time end_ms = page.fields.at("end_ms");
  if (page.fields.at("expired") == true) {
    log::warning(
        Error(fmt::format("samples between {} and {} left the history before they were sent",
                          show_moment(after.time_ms * kMillisecond), show_moment(start)),
              "raise max_age or max_size in the service's settings"));
  }
  BatchReader reader;
  for (Message message = client.next(); !message.is("end"); message = client.next()) {
    if (message.is("gap")) log::warning(Error(describe_gap(message.fields)));
    reader.take(message);
  }
  Batch batch = std::move(reader).finish();
  batch.start = start;
  batch.end = end_ms * kMillisecond;
  return Page{build_profile(std::move(batch), {.tracks = TrackMode::kProcess}),
              {page.fields.at("last_bucket"), std::max(after.time_ms, end_ms)}};
}

}  // namespace ocs
