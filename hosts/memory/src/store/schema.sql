-- The version also covers how terms.rs makes the words of the index.
PRAGMA user_version = 1;

CREATE TABLE about (workspace TEXT NOT NULL) STRICT;

-- Times are Unix milliseconds.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    ref TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL,
    harness TEXT NOT NULL,
    origin TEXT NOT NULL,
    masked_sha256 TEXT NOT NULL,
    characters INTEGER NOT NULL,
    created INTEGER NOT NULL,
    automatic INTEGER NOT NULL,
    expires INTEGER,
    pinned INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX sources_pinned ON sources (id) WHERE pinned;
CREATE INDEX sources_automatic ON sources (created) WHERE automatic AND NOT pinned;
CREATE INDEX sources_expiring ON sources (expires) WHERE expires IS NOT NULL AND NOT pinned;

-- The masked text, in order. `start` counts bytes.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    start INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX passages_source ON passages (source);

CREATE VIRTUAL TABLE words USING fts5 (
    terms, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'"
);

-- Only where masking changed the text. What hooks captured has no credential here either.
CREATE TABLE originals (
    source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
    text TEXT NOT NULL
) STRICT;

CREATE TABLE features (
    source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
    data TEXT NOT NULL
) STRICT;

CREATE TABLE links (
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    relation TEXT NOT NULL,
    target INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    PRIMARY KEY (source, relation, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_target ON links (target);

CREATE TABLE transcripts (
    session TEXT NOT NULL,
    harness TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (session, harness)
) STRICT, WITHOUT ROWID;

-- What a session has in its context, because it was captured there or given as evidence.
CREATE TABLE seen (
    session TEXT NOT NULL,
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    PRIMARY KEY (session, source)
) STRICT, WITHOUT ROWID;
CREATE INDEX seen_source ON seen (source);
