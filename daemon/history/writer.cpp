#include "daemon/history/writer.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/linux/clock.h"
#include "daemon/protocol/bucket.h"
#include "symbolizer/base/text.h"

namespace ocs {

std::uint64_t HistoryWriter::store_location(FrameKey key, const Batch& batch) {
  const FileId id = batch.frames.at(key).file;
  const Location& location = batch.frames.at(key).location;
  const auto [entry, added] = files_.try_emplace(id);
  FileRows& file = entry->second;
  if (added) {
    const Batch::File& named = batch.files.at(id);
    const auto [device, inode, size, modified, writers] = named.stamp;
    // Device numbers can change with a reboot, so they are used only where there is no build id.
    // A user can forge all but the owner, which keeps that user's names from others' files.
    const std::string stamp =
        fmt::format("{} {} {}", inode, size, modified) +
        (named.library.build_id.empty() && device != 0 ? fmt::format(" {}", device) : "") +
        (writers.owner != 0 ? fmt::format(" of {}", writers.owner) : "");
    file.id = *database_.run(
        "INSERT INTO files (path, build_id, stamp, last_used) VALUES (?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET last_used = max(last_used, excluded.last_used) RETURNING id",
        printable(named.library.path), named.library.build_id, stamp, unix_now_);
    if (earlier_files_[id].id == file.id) file = std::move(earlier_files_[id]);
  }
  std::uint64_t& row = file.locations[key];
  if (row != 0) return row;
  const auto store = [&](const auto& row_key) {
    const auto known =
        database_.run("SELECT id FROM locations WHERE file = ? AND key = ?", file.id, row_key);
    return known ? *known
                 : database_.insert("INSERT INTO locations VALUES (NULL, ?, ?, ?)", file.id,
                                    row_key, encode_location(location).dump());
  };
  // A frame that could not be named must not stand for its offset from now on.
  if (location.function.size() != 0) return row = store(offset_of(key));
  const std::uint64_t label_row = store(location.frames[0].function);
  return id == FileId{0} ? row = label_row : label_row;
}

std::uint64_t HistoryWriter::store_process(RecordedProcess& recorded) {
  const auto end = recorded.end ? std::optional(to_unix(*recorded.end)) : std::nullopt;
  const std::uint32_t owner = recorded.owner.value_or(0);
  const std::string program = printable(recorded.program);
  const std::string command = printable(recorded.command);
  // It may be one that was running when the service was restarted.
  if (recorded.stored.id == 0 && recorded.start == 0) {
    for (Query row = database_.query("SELECT id, start FROM processes WHERE last_used > ? AND pid "
                                     "= ? AND owner = ? AND command = ? AND end IS NULL",
                                     unix_now_ - 60 * kSecond, recorded.pid, owner, command);
         row.next();)
      recorded.stored = {row.number(0), row.number(1)};
  }
  if (database_.run(
          "UPDATE processes SET owner = ?, program = ?, command = ?, end = ?, cpu_ns = ?, "
          "wait_status = ?, heap_bytes = ?,"
          " last_used = max(last_used, ?) WHERE id = ? AND pid = ? AND start = ? RETURNING id",
          owner, program, command, end, recorded.cpu_ns, recorded.wait_status, recorded.heap_bytes,
          unix_now_, recorded.stored.id, recorded.pid, recorded.stored.start)) {
    return recorded.stored.id;
  }
  recorded.stored.start = recorded.start == 0 ? 0 : to_unix(recorded.start);
  return recorded.stored.id = *database_.run(
             "INSERT INTO processes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
             owner, recorded.pid, program, printable(recorded.executable), command,
             recorded.stored.start, end, recorded.cpu_ns, recorded.wait_status, unix_now_,
             recorded.heap_bytes);
}

void HistoryWriter::write(const Batch& batch, std::uint64_t unix_now) {
  unix_now_ = unix_now;
  earlier_files_ = std::exchange(files_, {});
  const BucketEncoder encoder(batch.stacks,
                              [&](FrameKey key) { return store_location(key, batch); });
  for (const auto& [recorded, threads] : batch.processes) {
    const std::uint64_t process = store_process(*recorded);
    for (const auto& [tid, thread] : threads) {
      for (const auto& [series, labels, start, end, stacks] : encoder.encode(thread)) {
        database_.run("INSERT INTO buckets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", process, tid,
                      printable(thread.name), start + batch.unix_offset, end + batch.unix_offset,
                      batch.interval, Blob{stacks}, std::string(series), std::uint64_t{labels});
      }
    }
  }
}

}  // namespace ocs
