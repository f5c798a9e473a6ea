-- Upgrades a history of version 1, whose buckets were all of CPU time. No row is rewritten.
BEGIN;
ALTER TABLE buckets ADD COLUMN series TEXT NOT NULL DEFAULT 'cpu';
ALTER TABLE buckets ADD COLUMN labels INTEGER NOT NULL DEFAULT 0;
ALTER TABLE processes ADD COLUMN heap_bytes INTEGER;
PRAGMA user_version = 2;
COMMIT;
