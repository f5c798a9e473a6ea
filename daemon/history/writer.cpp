#include "daemon/history/writer.h"

#include <fmt/core.h>

#include "daemon/history/bucket.h"
#include "symbolizer/base/text.h"

namespace ocs {

std::uint64_t HistoryWriter::store_location(FrameKey key, const FrameNames& names) {
  const FileId id = is_kernel(key) ? FileId{0} : file_of(key);
  const auto [entry, added] = files_.try_emplace(id);
  FileRows& file = entry->second;
  if (added) {
    const FrameNames::NamedFile none{};
    const FrameNames::NamedFile& named = id == FileId{0} ? none : *names.file_of(key);
    const auto [device, inode, size, modified] = named.stamp;
    // Device numbers can change with a reboot, so they are used only where there is no build id.
    const std::string stamp =
        fmt::format("{} {} {}", inode, size, modified) +
        (named.library.build_id.empty() && device != 0 ? fmt::format(" {}", device) : "");
    file.id = *database_.run(
        "INSERT INTO files (path, build_id, stamp, last_used) VALUES (?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET last_used = max(last_used, excluded.last_used) RETURNING id",
        printable(named.library.path), named.library.build_id, stamp, unix_now_);
    if (earlier_files_[id].id == file.id) file = std::move(earlier_files_[id]);
  }
  std::uint64_t& row = file.locations[key];
  if (row != 0) return row;
  const Location location = names.location_of(key);
  const auto store = [&](const auto& row_key) {
    const auto known =
        database_.run("SELECT id FROM locations WHERE file = ? AND key = ?", file.id, row_key);
    return known ? *known
                 : database_.insert("INSERT INTO locations VALUES (NULL, ?, ?, ?)", file.id,
                                    row_key, encode_location(location));
  };
  // A frame that could not be named must not stand for its offset from now on.
  if (location.function.size() != 0) return row = store(offset_of(key));
  const std::uint64_t label_row = store(location.frames[0].function);
  return id == FileId{0} ? row = label_row : label_row;
}

std::uint64_t HistoryWriter::store_process(Lifetime& lifetime) {
  const auto end = lifetime.end ? std::optional(to_unix(*lifetime.end)) : std::nullopt;
  const std::uint32_t owner = lifetime.owner.value_or(0);
  const std::string program = printable(lifetime.program);
  const std::string command = printable(lifetime.command);
  // It may be one that was running when the service was restarted.
  if (lifetime.stored.id == 0 && lifetime.start == 0) {
    for (Query row = database_.query("SELECT id, start FROM processes WHERE last_used > ? AND pid "
                                     "= ? AND owner = ? AND command = ? AND end IS NULL",
                                     unix_now_ - 60 * kSecond, lifetime.pid, owner, command);
         row.next();)
      lifetime.stored = {row.number(0), row.number(1)};
  }
  if (database_.run(
          "UPDATE processes SET owner = ?, program = ?, command = ?, end = ?, cpu_ns = ?, "
          "wait_status = ?,"
          " last_used = max(last_used, ?) WHERE id = ? AND pid = ? AND start = ? RETURNING id",
          owner, program, command, end, lifetime.cpu_ns, lifetime.wait_status, unix_now_,
          lifetime.stored.id, lifetime.pid, lifetime.stored.start)) {
    return lifetime.stored.id;
  }
  lifetime.stored.start = lifetime.start == 0 ? 0 : to_unix(lifetime.start);
  return lifetime.stored.id = *database_.run(
             "INSERT INTO processes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
             owner, lifetime.pid, program, printable(lifetime.executable), command,
             lifetime.stored.start, end, lifetime.cpu_ns, lifetime.wait_status, unix_now_);
}

void HistoryWriter::write(const Harvest& harvest, const FrameNames& names, Time interval,
                          std::uint64_t unix_now) {
  unix_now_ = unix_now;
  earlier_files_ = std::exchange(files_, {});
  Table<RawStackId, std::uint64_t> locations;
  for (const auto& node : harvest.stacks.nodes()) locations.add(store_location(node.key, names));

  for (const auto& [lifetime, threads] : harvest.processes) {
    const std::uint64_t process = store_process(*lifetime);
    for (const auto& [tid, thread] : threads) {
      std::vector<RawSample> samples = thread.samples;
      std::ranges::sort(samples, {}, &RawSample::time);
      const Time start = samples.front().time;
      BucketStacks stacks;
      std::vector<std::uint64_t> frames;
      for (const RawSample& sample : samples) {
        frames.clear();
        for (RawStackId id = sample.stack; id != kNone<RawStackId>;
             id = harvest.stacks.nodes()[id].parent)
          frames.push_back(locations[id]);
        std::ranges::reverse(frames);
        stacks[frames].push_back({sample.time - start, sample.weight});
      }
      database_.run("INSERT INTO buckets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", process, tid,
                    printable(thread.name), to_unix(start), to_unix(samples.back().time), interval,
                    Blob{encode_bucket(stacks)});
    }
  }
}

}  // namespace ocs
