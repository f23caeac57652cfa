-- Format version 1, described in git-internos-bus(5). Every command parses this, so it stays small.
CREATE TABLE agents (
  id INTEGER PRIMARY KEY, workspace TEXT NOT NULL, name TEXT NOT NULL, origin INTEGER NOT NULL,
  session TEXT NOT NULL, harness TEXT NOT NULL, process TEXT, ended INTEGER NOT NULL,
  worktree TEXT NOT NULL, last_worktree TEXT NOT NULL, cwd TEXT NOT NULL,
  registered_at INTEGER NOT NULL, last_seen INTEGER NOT NULL,
  UNIQUE (workspace, name)
) STRICT;
CREATE TABLE messages (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, recipient INTEGER NOT NULL,
  delivered_at INTEGER, acked_at INTEGER, created_at INTEGER NOT NULL,
  thread_id TEXT NOT NULL, reply_to TEXT, sender TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL
) STRICT;
CREATE INDEX mailboxes ON messages (recipient, acked_at);
CREATE TABLE receipts (
  workspace TEXT NOT NULL, sender TEXT NOT NULL, key TEXT NOT NULL,
  digest TEXT NOT NULL, result TEXT NOT NULL, created_at INTEGER NOT NULL,
  PRIMARY KEY (workspace, sender, key)
) STRICT, WITHOUT ROWID;
CREATE TABLE claims (
  workspace TEXT NOT NULL, stem TEXT NOT NULL, key TEXT NOT NULL, shape TEXT NOT NULL,
  agent TEXT NOT NULL, tenure INTEGER NOT NULL, session TEXT NOT NULL, harness TEXT NOT NULL, process TEXT,
  subagent TEXT, worktree TEXT NOT NULL, holder TEXT, lease_id TEXT NOT NULL,
  leased_at INTEGER NOT NULL, expires_at INTEGER NOT NULL,
  PRIMARY KEY (workspace, stem, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX words ON claims (workspace, key) WHERE shape = 'word';
CREATE TABLE upkeep (swept_at INTEGER NOT NULL) STRICT;
INSERT INTO upkeep VALUES (0);
