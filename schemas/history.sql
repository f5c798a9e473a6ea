-- The service's history, in SQLite. Times are nanoseconds since 1970.
PRAGMA user_version = 3;

-- A program or library. `stamp` tells it from others that have had its path. The row with the empty
-- path holds the frames that are in no file: the kernel's, and labels.
CREATE TABLE files (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  path TEXT NOT NULL,
  build_id TEXT NOT NULL,
  stamp TEXT NOT NULL,
  last_used INTEGER NOT NULL,
  UNIQUE (path, build_id, stamp)
);
CREATE INDEX files_by_time ON files (last_used);

-- A sampled instruction with its names. `key` is its offset in the file, with the sample's detail in
-- the upper bits, or the name of a label.
-- `description` is a "location" of protocol.schema.json.
CREATE TABLE locations (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
  key NOT NULL,
  description TEXT NOT NULL,
  UNIQUE (file, key)
);

-- From a fork or exec to the next exec or the exit. `owner` is the user who may see it, which is
-- root for a process that was ever set-uid or not dumpable. `start` is 0 if it was before the
-- service's. `program` is the process's name, and `executable` that of its file. `heap_bytes` is the
-- size of its major heap when it was last sampled, and `collector` is as in protocol.schema.json.
-- `launchers` has the names of the programs that are fronts for it, each followed by a slash.
CREATE TABLE processes (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  owner INTEGER NOT NULL,
  pid INTEGER NOT NULL,
  program TEXT NOT NULL,
  executable TEXT NOT NULL,
  command TEXT NOT NULL,
  start INTEGER NOT NULL,
  end INTEGER,
  cpu_ns INTEGER,
  wait_status INTEGER,
  last_used INTEGER NOT NULL,
  heap_bytes INTEGER,
  collector TEXT,
  launchers TEXT
);
CREATE INDEX processes_by_time ON processes (last_used);

-- A process's sizes in bytes, about every two seconds while it uses the CPU. `heap` is its major
-- heap, and `allocated` a running count. Both are 0 if they could not be read.
CREATE TABLE memory (
  process INTEGER NOT NULL REFERENCES processes ON DELETE CASCADE,
  time INTEGER NOT NULL,
  resident INTEGER NOT NULL,
  heap INTEGER NOT NULL,
  allocated INTEGER NOT NULL,
  PRIMARY KEY (process, time)
) WITHOUT ROWID;
CREATE INDEX memory_by_time ON memory (time);

-- One thread's samples of one series, with the same labels, in ten seconds or less. The series and
-- labels are those of symbolizer/model/series.h. `start` and `end` are its first and last sample.
-- `stacks` is gzipped, and holds protobuf varints. For each distinct stack, root first:
--   the number of frames that it shares with the one before; the number of others; their locations;
--   its count of samples; for each, the microseconds since the one before or `start`, and the weight.
-- If the labels have 128, its stratum follows. With 4, each ends with its block's two ages, in milliseconds.
CREATE TABLE buckets (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  process INTEGER NOT NULL REFERENCES processes ON DELETE CASCADE,
  tid INTEGER NOT NULL,
  thread_name TEXT NOT NULL,
  start INTEGER NOT NULL,
  end INTEGER NOT NULL,
  interval_ns INTEGER NOT NULL,
  stacks BLOB NOT NULL,
  series TEXT NOT NULL,
  labels INTEGER NOT NULL
);
CREATE INDEX buckets_by_process ON buckets (process, end);
CREATE INDEX buckets_by_time ON buckets (end);

-- When samples are missing, and why. Without an `owner`, they are anyone's.
CREATE TABLE gaps (start INTEGER NOT NULL, end INTEGER NOT NULL, reason TEXT NOT NULL, owner INTEGER);
CREATE INDEX gaps_by_time ON gaps (end);

-- One row: the history speaks for the time from `start` to `end`, but for the gaps.
CREATE TABLE extent (start INTEGER NOT NULL, end INTEGER NOT NULL);
