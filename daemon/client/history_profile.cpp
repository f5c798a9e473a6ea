#include "daemon/client/history_profile.h"

#include <fmt/core.h>

#include "daemon/client/client.h"
#include "daemon/model/build_profile.h"
#include "daemon/protocol/batch_messages.h"
#include "symbolizer/base/quantities.h"
#include "symbolizer/base/text.h"

namespace ocs {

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
      add_caveat(fmt::format("samples are missing from {} to {}: {}",
                             show_moment(fields.at("start_ns")), show_moment(fields.at("end_ns")),
                             fields.at("reason").get<std::string>()));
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

}  // namespace ocs
