// A thin layer over SQLite.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "symbolizer/base/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace ocs {

class DatabaseError : public Error {
 public:
  DatabaseError(const std::string& message, bool damaged, std::string hint = {})
      : Error(message, std::move(hint)), damaged_(damaged) {}
  // Returns whether the database is corrupt, as opposed to a failure such as a full disk.
  [[nodiscard]] bool damaged() const { return damaged_; }

 private:
  bool damaged_;
};

struct Blob {
  std::string_view bytes;
};

// A running SQL statement. Prepared statements are cached, so each SQL text can have only one Query
// at a time.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement);

  void bind(std::int64_t number);
  void bind(std::uint64_t number) {
    bind(static_cast<std::int64_t>(std::min<std::uint64_t>(number, INT64_MAX)));
  }
  void bind(std::uint32_t number) { bind(std::int64_t{number}); }
  void bind(int number) { bind(std::int64_t{number}); }
  void bind(std::string_view text);
  void bind(Blob blob);
  template <typename T>
  void bind(const std::optional<T>& value) {
    if (value) {
      bind(*value);
    } else {
      bound_++;
    }
  }

  [[nodiscard]] bool next();
  [[nodiscard]] std::uint64_t number(int column) const;
  [[nodiscard]] std::optional<std::uint64_t> number_or_null(int column) const;
  [[nodiscard]] std::string text(int column) const;

 private:
  std::unique_ptr<sqlite3_stmt, void (*)(sqlite3_stmt*)> statement_;
  int bound_ = 0;
};

class Database {
 public:
  enum class Access {
    kRead,
    // For a full disk: the write-ahead log's index is built in memory, and not in the -shm file.
    kReadWithoutRoom,
    kWrite,
  };
  Database(const std::string& path, Access access);

  template <typename... Values>
  [[nodiscard]] Query query(const char* sql, const Values&... values) {
    Query query(prepare(sql));
    (query.bind(values), ...);
    return query;
  }

  // Runs a statement to its end, and returns the first column of its last row, if it has rows.
  template <typename... Values>
  std::optional<std::uint64_t> run(const char* sql, const Values&... values) {
    std::optional<std::uint64_t> result;
    for (Query rows = query(sql, values...); rows.next();) result = rows.number(0);
    return result;
  }

  // Runs an INSERT, and returns the new row's id. RETURNING would cost three times as much.
  template <typename... Values>
  std::uint64_t insert(const char* sql, const Values&... values) {
    run(sql, values...);
    return last_id();
  }

  void run_script(const char* sql);
  [[nodiscard]] bool has_moved() const;
  // Moves the write-ahead log into the database. Throws if a reader or the disk prevents that.
  void checkpoint();
  // Makes the last connection delete the write-ahead log as it closes.
  void remove_log_on_close();

 private:
  sqlite3_stmt* prepare(const char* sql);
  [[nodiscard]] std::uint64_t last_id() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<std::string_view, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> prepared_;
};

}  // namespace ocs
