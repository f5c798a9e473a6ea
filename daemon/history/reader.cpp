#include "daemon/history/reader.h"

#include <sstream>

#include "daemon/protocol/bucket.h"
#include "daemon/protocol/reply_json.h"

namespace ocs {
namespace {

std::vector<std::string> split_launchers(const std::string& text) {
  std::vector<std::string> names;
  std::istringstream stream(text);
  for (std::string name; std::getline(stream, name, '/');) names.push_back(name);
  return names;
}

}  // namespace

void HistoryReader::send(const ExportRequest& request) {
  if (const auto start = database_.run("SELECT start FROM extent"))
    pending_.emplace_back(reply::Extent{*start});
  send_gaps(request.since, request.until);
  for (const std::uint64_t process : find_processes(request)) {
    std::vector<std::uint64_t> buckets;
    for (Query rows =
             database_.query("SELECT id FROM buckets WHERE process = ? AND end >= ? AND start <= ?",
                             process, request.since, request.until);
         rows.next();)
      buckets.push_back(rows.number(0));
    send_process(process, buckets, read_memory(process, request.since, request.until));
  }
}

// Sends one page of the history. Pages go by bucket id and not by time, as a bucket can be stored
// after buckets with later samples.
void HistoryReader::send(const PageRequest& request) {
  constexpr Time kPageTime = 15 * kSecond;
  const auto [after, last_bucket] = request;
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
  for (Query rows = database_.query(
           "SELECT buckets.id, process, buckets.start, buckets.end"
           " FROM buckets CROSS JOIN processes ON processes.id = process"
           " WHERE coalesce(?1, owner) = owner AND buckets.id > ?2 AND buckets.id <= ?3"
           " ORDER BY buckets.id",
           owner_, start_after, last_bucket > start_after ? last_bucket : Cursor::kNoBucket);
       rows.next() && (last == 0 || rows.number(2) < start + kPageTime);) {
    by_process[rows.number(1)].push_back(last = rows.number(0));
    start = std::min(start, rows.number(2));
    end = std::max(end, rows.number(3));
  }
  if (last == 0) return;
  const bool expired = start_after == after.bucket &&
                       database_.run("SELECT min(id) FROM buckets") > after.bucket + 1;
  pending_.emplace_back(reply::Page{start, end / kMillisecond + 1, last, expired});
  send_gaps(after.time_ms * kMillisecond, end);
  for (const auto& [process, buckets] : by_process) send_process(process, buckets, {});
}

std::vector<std::uint64_t> HistoryReader::find_processes(const ExportRequest& request) {
  const auto admits = [](const auto& filter, const auto& value) {
    return filter.empty() || std::ranges::count(filter, value) != 0;
  };
  std::vector<std::uint64_t> ids;
  for (Query rows = database_.query(
           "SELECT id, pid, program, executable, launchers FROM processes"
           " WHERE coalesce(?1, owner) = owner"
           " AND last_used >= ?2 AND coalesce(end, ?2) >= ?2 AND start <= ?3 ORDER BY id",
           owner_, request.since, request.until);
       rows.next();) {
    std::vector<std::string> names = split_launchers(rows.text(4));
    names.insert(names.end(), {rows.text(2), rows.text(3)});
    if (admits(request.pids, rows.number(1)) && std::ranges::any_of(names, [&](const auto& name) {
          return admits(request.programs, name);
        }))
      ids.push_back(rows.number(0));
  }
  return ids;
}

void HistoryReader::send_gaps(Time since, Time until) {
  for (Query rows =
           database_.query("SELECT start, end, reason FROM gaps WHERE coalesce(owner = ?1, true)"
                           " AND end >= ?2 AND start <= ?3 ORDER BY start",
                           owner_, since, until);
       rows.next();)
    pending_.emplace_back(reply::Gap{rows.number(0), rows.number(1), rows.text(2)});
  flush();
}

// The last reading before `since` is included, as it has the sizes at that time.
std::vector<MemoryReading> HistoryReader::read_memory(std::uint64_t process, Time since,
                                                      Time until) {
  std::vector<MemoryReading> readings;
  for (Query rows = database_.query("SELECT time, resident, heap, allocated FROM memory WHERE "
                                    "process = ?1 AND time <= ?3 AND time >="
                                    " coalesce((SELECT max(time) FROM memory WHERE process = ?1 "
                                    "AND time <= ?2), ?2) ORDER BY time",
                                    process, since, until);
       rows.next();)
    readings.push_back({rows.number(0), rows.number(1), rows.number(2), rows.number(3)});
  return readings;
}

// The owner is checked again here, as a process's row can pass to root during a slow export.
void HistoryReader::send_process(std::uint64_t id, std::span<const std::uint64_t> buckets,
                                 const std::vector<MemoryReading>& memory) {
  for (Query row = database_.query(
           "SELECT pid, program, command, start, end, cpu_ns, wait_status, heap_bytes, collector,"
           " launchers FROM processes WHERE id = ?1 AND coalesce(?2, owner) = owner",
           id, owner_);
       row.next();) {
    const auto status = row.number_or_null(6);
    pending_.emplace_back(reply::Process{
        static_cast<Pid>(row.number(0)), row.text(1), row.text(2), row.number(3),
        row.number_or_null(4), row.number_or_null(5),
        status ? std::optional(static_cast<int>(*status)) : std::nullopt, row.number_or_null(7),
        decode_collector(row.text(8)), memory, split_launchers(row.text(9))});
  }
  if (pending_.empty()) return;
  flush();
  for (const std::uint64_t bucket : buckets) send_bucket(bucket);
}

void HistoryReader::send_bucket(std::uint64_t id) {
  database_.run("BEGIN");
  // A bucket that has expired since it was listed gives no row.
  for (Query row = database_.query(
           "SELECT tid, thread_name, series, labels, start, interval_ns, stacks, end"
           " FROM buckets WHERE id = ?",
           id);
       row.next();) {
    reply::Bucket bucket{static_cast<Pid>(row.number(0)),
                         row.text(1),
                         row.text(2),
                         static_cast<Labels>(row.number(3)),
                         row.number(4),
                         row.number(5),
                         row.text(6)};
    if (add_locations_of(bucket)) {
      pending_.emplace_back(std::move(bucket));
    } else {
      pending_.emplace_back(
          reply::Gap{bucket.start_ns, row.number(7), "they are damaged in the database"});
    }
  }
  database_.run("COMMIT");
  flush();
}

// Queues the locations that a bucket's stacks refer to. Returns false if the bucket is corrupt in a
// way that SQLite cannot detect.
bool HistoryReader::add_locations_of(const reply::Bucket& bucket) try {
  decode_bucket(
      bucket.stacks, bucket.labels,
      [&](std::size_t, std::span<const std::uint64_t> frames, std::span<const BucketSample>) {
        for (const std::uint64_t frame : frames) {
          if (!sent_locations_.contains(frame)) add_location(frame);
        }
      });
  return true;
} catch (const DatabaseError&) {
  throw;
} catch (const Error&) {
  return false;
}

void HistoryReader::add_location(std::uint64_t id) {
  Query row = database_.query("SELECT file, description FROM locations WHERE id = ?", id);
  if (!row.next()) throw Error("a location is missing");
  reply::NamedLocation named{id, row.number(0), decode_location(row.text(1))};
  if (sent_files_.insert(named.file).second) {
    for (Query file = database_.query("SELECT path, build_id FROM files WHERE id = ?", named.file);
         file.next();)
      pending_.emplace_back(reply::File{named.file, file.text(0), file.text(1)});
  }
  pending_.emplace_back(std::move(named));
  sent_locations_.insert(id);
}

}  // namespace ocs
