-- Upgrades a history of version 2, which had no readings of memory. No row is rewritten.
BEGIN;
ALTER TABLE processes ADD COLUMN collector TEXT;
ALTER TABLE processes ADD COLUMN launchers TEXT;
CREATE TABLE memory (
  process INTEGER NOT NULL REFERENCES processes ON DELETE CASCADE,
  time INTEGER NOT NULL,
  resident INTEGER NOT NULL,
  heap INTEGER NOT NULL,
  allocated INTEGER NOT NULL,
  PRIMARY KEY (process, time)
) WITHOUT ROWID;
CREATE INDEX memory_by_time ON memory (time);
PRAGMA user_version = 3;
COMMIT;
