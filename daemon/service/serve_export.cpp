#include <fmt/core.h>

#include <map>
#include <set>
#include <unordered_set>

#include "daemon/protocol/bucket.h"
#include "daemon/service/collector.h"
#include "daemon/service/serve.h"

namespace ocs {
namespace {

// No transaction stays open while the client is written to: one that reads slowly would keep the
// database's log from shrinking.
class Exporter {
 public:
  // `owner` is the user whose processes are sent, or 0 for all.
  Exporter(const ClientRequest& client, uid_t owner, const std::string& path)
      : client_(client), owner_(owner), database_(open_history_to_read(path)) {}

  void send_range(Time since, Time until) {
    send_rows("SELECT json_object('type', 'extent', 'start_ns', start) FROM extent");
    send_gaps(since, until);
    for (const std::uint64_t process : find_processes()) {
      std::vector<std::uint64_t> buckets;
      // It may have become root's while the client was reading others.
      for (Query rows =
               database_.query("SELECT buckets.id FROM buckets JOIN processes ON processes.id = "
                               "process WHERE (?1 = 0 OR owner = ?1)"
                               " AND process = ?2 AND buckets.end >= ?3 AND buckets.start <= ?4",
                               owner_, process, since, until);
           rows.next();)
        buckets.push_back(rows.number(0));
      send_process(process, buckets);
    }
  }

  // A bucket can be stored later than newer ones, so pages go by the order of storing.
  void send_page(Cursor after, std::uint64_t last_bucket) {
    constexpr Time kPageTime = 15 * kSecond;
    const std::uint64_t start_after = std::min(
        after.bucket,
        database_
            .run("SELECT id - 1 FROM buckets WHERE end > ?1 AND start > ?1 ORDER BY +id LIMIT 1",
                 after.time_ms * kMillisecond)
            .value_or(after.bucket));
    std::map<std::uint64_t, std::vector<std::uint64_t>> by_process;
    Time start = kForever;
    Time end = 0;
    std::uint64_t last = 0;
    for (Query rows = database_.query("SELECT buckets.id, process, buckets.start, buckets.end FROM "
                                      "buckets CROSS JOIN processes"
                                      " ON processes.id = process WHERE (?1 = 0 OR owner = ?1) AND "
                                      "buckets.id > ?2 AND buckets.id <= ?3"
                                      " ORDER BY buckets.id",
                                      owner_, start_after,
                                      last_bucket > start_after ? last_bucket : Cursor::kNoBucket);
         rows.next() && (last == 0 || rows.number(2) < start + kPageTime);) {
      by_process[rows.number(1)].push_back(last = rows.number(0));
      start = std::min(start, rows.number(2));
      end = std::max(end, rows.number(3));
    }
    if (last == 0) return;
    const bool expired = start_after == after.bucket &&
                         database_.run("SELECT min(id) FROM buckets") > after.bucket + 1;
    client_.connection.send({{"type", "page"},
                             {"start_ns", start},
                             {"end_ms", end / kMillisecond + 1},
                             {"last_bucket", last},
                             {"expired", expired}});
    send_gaps(after.time_ms * kMillisecond, end);
    for (const auto& [process, buckets] : by_process) send_process(process, buckets);
  }

 private:
  void send_gaps(Time since, Time until) {
    send_rows(
        "SELECT json_object('type', 'gap', 'start_ns', start, 'end_ns', end, 'reason', reason) "
        "FROM gaps"
        " WHERE (?1 = 0 OR coalesce(owner, ?1) = ?1) AND end >= ?2 AND start <= ?3 ORDER BY start",
        owner_, since, until);
  }

  void send_process(std::uint64_t id, std::span<const std::uint64_t> buckets) {
    add_rows(
        "SELECT json_object('type', 'process', 'pid', pid, 'program', program, 'command', command,"
        " 'start_ns', start, 'end_ns', end, 'cpu_ns', cpu_ns, 'wait_status', wait_status,"
        " 'heap_bytes', heap_bytes) FROM processes WHERE id = ?1 AND (?2 = 0 OR owner = ?2)",
        id, owner_);
    if (pending_.empty()) return;
    flush();
    for (const std::uint64_t bucket : buckets) send_bucket(bucket);
  }

  std::vector<std::uint64_t> find_processes() {
    const Request& request = client_.request;
    std::vector<std::uint64_t> ids;
    for (Query rows = database_.query("SELECT id FROM processes WHERE (?1 = 0 OR owner = ?1) AND "
                                      "last_used >= ?2 AND coalesce(end, ?2) >= ?2 AND start <= ?3"
                                      " AND (?4 = '[]' OR pid IN (SELECT value FROM json_each(?4)))"
                                      " AND (?5 = '[]' OR EXISTS (SELECT 1 FROM json_each(?5) "
                                      "WHERE value IN (program, executable))) ORDER BY id",
                                      owner_, request.since, request.until,
                                      nlohmann::json(request.pids).dump(),
                                      nlohmann::json(request.settings.only_programs).dump());
         rows.next();) {
      ids.push_back(rows.number(0));
    }
    return ids;
  }

  void add_rows(const char* sql, const auto&... values) {
    for (Query rows = database_.query(sql, values...); rows.next();)
      pending_ += rows.text(0) + '\n';
  }

  void flush() {
    client_.connection.channel().send(std::exchange(pending_, {}),
                                      now() + Connection::kSendTimeout);
  }

  void send_rows(const char* sql, const auto&... values) {
    add_rows(sql, values...);
    flush();
  }

  void add_location(std::uint64_t id) {
    Query row = database_.query("SELECT file, description FROM locations WHERE id = ?", id);
    if (!row.next()) throw Error("a location is missing");
    if (files_.insert(row.number(0)).second)
      add_rows(
          "SELECT json_object('type', 'file', 'id', id, 'path', path, 'build_id', build_id) FROM "
          "files WHERE id = ?",
          row.number(0));
    pending_ += fmt::format(R"({{"type":"location","id":{},"file":{},"location":{}}})"
                            "\n",
                            id, row.number(0), row.text(1));
  }

  // Returns false for damage that SQLite itself cannot see.
  bool add_locations_of(std::string_view stacks) try {
    decode_bucket(stacks, 0,
                  [&](std::size_t, std::span<const std::uint64_t> frames, std::span<const Tick>) {
                    for (const std::uint64_t frame : frames) {
                      if (locations_.contains(frame)) continue;
                      add_location(frame);
                      locations_.insert(frame);
                    }
                  });
    return true;
  } catch (const DatabaseError&) {
    throw;
  } catch (const Error&) {
    return false;
  }

  void send_bucket(std::uint64_t id) {
    database_.run("BEGIN");
    // It may have expired since it was listed.
    for (Query row = database_.query(
             "SELECT stacks, json_object('type', 'bucket', 'tid', tid, 'thread_name', thread_name, "
             "'start_ns', start,"
             " 'series', series, 'labels', labels, 'interval_ns', interval_ns, 'bytes', "
             "length(stacks)) FROM buckets WHERE id = ?",
             id);
         row.next();) {
      const std::string stacks = row.text(0);
      if (add_locations_of(stacks)) {
        pending_ += row.text(1) + '\n' + stacks;
      } else {
        add_rows(
            "SELECT json_object('type', 'gap', 'start_ns', start, 'end_ns', end, 'reason', 'they "
            "are damaged in the database') FROM buckets WHERE id = ?",
            id);
      }
    }
    database_.run("COMMIT");
    flush();
  }

  const ClientRequest& client_;
  uid_t owner_;
  Database database_;
  std::string pending_;
  std::set<std::uint64_t> files_;  // Those that the client has.
  std::unordered_set<std::uint64_t> locations_;
};

}  // namespace

void serve_export(const ClientRequest& client, bool is_reader, const std::string& state_directory,
                  const Channel& control) {
  // What is still to be stored will be in a later page.
  const Request& request = client.request;
  const auto command = request.after ? CollectorCommand::kStatus : CollectorCommand::kFlush;
  const nlohmann::json history = ask_collector(control, command).at("history");
  if (history.at("paused").is_string()) {
    const Error pause("the history is paused: " + history["paused"].get<std::string>(),
                      "see journalctl -u ocsampled");
    if (history.at("readable") != true) throw Error(pause);
    client.connection.send("warning", pause);
  }
  if (history.at("behind") == true && !request.after) {
    client.connection.send(
        "warning",
        Error("the latest samples may be missing: the service is still reading a program",
              "export again in a minute"));
  }
  try {
    Exporter exporter(client, is_reader ? 0 : client.user, history_path(state_directory));
    request.after ? exporter.send_page(*request.after, request.last_bucket)
                  : exporter.send_range(request.since, request.until);
  } catch (const DatabaseError& error) {
    if (error.damaged()) std::ignore = ask_collector(control, CollectorCommand::kCheck);
    throw Error(fmt::format("cannot read the history: {}", error.what()),
                "see journalctl -u ocsampled");
  }
}

}  // namespace ocs
