-- Runs unchanged on SQLite and PostgreSQL. Times are microseconds since 1970; `body` columns hold JSON.

CREATE TABLE blobs (
    digest TEXT PRIMARY KEY,
    bytes  BYTEA NOT NULL
);

CREATE TABLE skills (
    name         TEXT PRIMARY KEY,
    live_version BIGINT NOT NULL
);

CREATE TABLE versions (
    skill        TEXT NOT NULL REFERENCES skills,
    number       BIGINT NOT NULL,
    digest       TEXT NOT NULL REFERENCES blobs,
    -- The version that was live before this one, and that a rollback returns to.
    parent       BIGINT,
    candidate_id TEXT,
    standing     TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    PRIMARY KEY (skill, number)
);

CREATE TABLE cases (
    skill    TEXT NOT NULL REFERENCES skills,
    id       TEXT NOT NULL,
    position BIGINT NOT NULL,
    split    TEXT NOT NULL,
    source   TEXT NOT NULL,
    input    TEXT NOT NULL,
    expected TEXT,
    note     TEXT,
    PRIMARY KEY (skill, id)
);
CREATE UNIQUE INDEX cases_in_order ON cases (skill, position);

CREATE TABLE tasks (
    id         TEXT PRIMARY KEY,
    skill      TEXT NOT NULL,
    version    BIGINT NOT NULL,
    status     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    body       TEXT NOT NULL,
    FOREIGN KEY (skill, version) REFERENCES versions
);
CREATE INDEX tasks_by_time ON tasks (created_at);

CREATE TABLE feedback (
    task_id    TEXT NOT NULL REFERENCES tasks,
    actor      TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (task_id, actor)
);

CREATE TABLE candidates (
    id           TEXT PRIMARY KEY,
    skill        TEXT NOT NULL,
    base_version BIGINT NOT NULL,
    digest       TEXT NOT NULL REFERENCES blobs,
    state        TEXT NOT NULL,
    author       TEXT NOT NULL,
    rationale    TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    UNIQUE (skill, base_version, digest),
    FOREIGN KEY (skill, base_version) REFERENCES versions
);
CREATE INDEX candidates_by_time ON candidates (created_at);

CREATE TABLE evolutions (
    id           TEXT PRIMARY KEY,
    skill        TEXT NOT NULL,
    round        BIGINT NOT NULL,
    base_version BIGINT NOT NULL,
    candidate_id TEXT REFERENCES candidates,
    created_at   BIGINT NOT NULL,
    finished_at  BIGINT,
    UNIQUE (skill, round),
    FOREIGN KEY (skill, base_version) REFERENCES versions
);

CREATE TABLE replays (
    id              TEXT PRIMARY KEY,
    candidate_id    TEXT NOT NULL REFERENCES candidates,
    baseline_digest TEXT NOT NULL REFERENCES blobs,
    models          TEXT NOT NULL,
    attempt         BIGINT NOT NULL,
    -- How many held-out cases there were, which decides when the attempt stops counting.
    held_out        BIGINT NOT NULL,
    rules           TEXT NOT NULL,
    started_at      BIGINT NOT NULL,
    UNIQUE (candidate_id, baseline_digest, models)
);
CREATE INDEX replays_by_baseline ON replays (baseline_digest);

CREATE TABLE pairs (
    replay_id TEXT NOT NULL REFERENCES replays,
    position  BIGINT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (replay_id, position)
);

-- Replies that were paid for, kept until the search or replay that made them is over.
CREATE TABLE calls (
    journal TEXT NOT NULL,
    request TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (journal, request)
);

-- What each budget has used or reserved. Money is in billionths of a dollar.
CREATE TABLE spend (
    account TEXT PRIMARY KEY,
    calls   BIGINT NOT NULL,
    tokens  BIGINT NOT NULL,
    usd     BIGINT NOT NULL
);

CREATE TABLE audit (
    seq     BIGINT PRIMARY KEY,
    at      BIGINT NOT NULL,
    actor   TEXT NOT NULL,
    action  TEXT NOT NULL,
    subject TEXT NOT NULL,
    reason  TEXT NOT NULL,
    hash    TEXT NOT NULL
);

-- The end of the chain. It shows rows removed from the end, and audited changes take turns by locking it.
CREATE TABLE audit_head (
    seq  BIGINT NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO audit_head VALUES (0, '');
