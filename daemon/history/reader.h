// Reads the history, and turns it into the replies to an export. Buckets are sent still encoded.
#pragma once

#include <functional>
#include <unordered_set>

#include "daemon/history/database.h"
#include "daemon/protocol/replies.h"
#include "daemon/protocol/request.h"

namespace ocs {

class HistoryReader {
 public:
  // The sink is called outside any transaction, as a slow client would otherwise keep the
  // database's write-ahead log from shrinking.
  using Sink = std::function<void(std::span<const Reply>)>;

  // With `only_owner`, other users' processes are left out, and so are the gaps in their samples.
  HistoryReader(Database database, std::optional<std::uint32_t> only_owner, Sink sink)
      : database_(std::move(database)), owner_(only_owner), sink_(std::move(sink)) {}

  void send(const ExportRequest& request);
  void send(const PageRequest& request);

 private:
  void flush() { sink_(std::exchange(pending_, {})); }
  [[nodiscard]] std::vector<std::uint64_t> find_processes(const ExportRequest& request);
  void send_gaps(Time since, Time until);
  void send_process(std::uint64_t id, std::span<const std::uint64_t> buckets,
                    const std::vector<MemoryReading>& memory);
  [[nodiscard]] std::vector<MemoryReading> read_memory(std::uint64_t process, Time since,
                                                       Time until);
  void send_bucket(std::uint64_t id);
  [[nodiscard]] bool add_locations_of(const reply::Bucket& bucket);
  void add_location(std::uint64_t id);

  Database database_;
  std::optional<std::uint32_t> owner_;
  Sink sink_;
  std::vector<Reply> pending_;
  std::unordered_set<std::uint64_t> sent_files_;
  std::unordered_set<std::uint64_t> sent_locations_;
};

}  // namespace ocs
