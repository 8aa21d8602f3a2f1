-- The last audit entry that may have changed a token, a live version or a canary.
ALTER TABLE audit_head ADD COLUMN routing BIGINT NOT NULL DEFAULT 0;

-- Written to find out whether the store can be.
CREATE TABLE probe (at BIGINT NOT NULL);
INSERT INTO probe (at) VALUES (0);

-- Each process's part of a total in `spend`. It is set rather than added to, so a write can be repeated.
CREATE TABLE spend_shares (
    account    TEXT NOT NULL,
    process    BIGINT NOT NULL,
    -- Of the process's writes, so that one which arrives late undoes nothing.
    serial     BIGINT NOT NULL,
    calls      BIGINT NOT NULL,
    tokens     BIGINT NOT NULL,
    usd        BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (account, process)
);

-- The turns of long conversations, which tasks and cases share. An id is the hash of the turn and its parent's id.
CREATE TABLE turns (
    id     TEXT PRIMARY KEY,
    parent TEXT,
    body   TEXT NOT NULL
);
CREATE INDEX turns_by_parent ON turns (parent);
ALTER TABLE tasks ADD COLUMN last_turn TEXT;
CREATE INDEX tasks_by_turn ON tasks (last_turn) WHERE last_turn IS NOT NULL;
ALTER TABLE cases ADD COLUMN last_turn TEXT;
CREATE INDEX cases_by_turn ON cases (last_turn) WHERE last_turn IS NOT NULL;

-- When each end user was deleted, so that no server's journal brings their earlier tasks back.
CREATE TABLE forgotten_users (
    user_key BIGINT PRIMARY KEY,
    at       BIGINT NOT NULL
);

-- The cases of a large import that have yet to be added. They count only once `imports` has its row.
CREATE TABLE import_parts (
    import_id  TEXT NOT NULL,
    position   BIGINT NOT NULL,
    body       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (import_id, position)
);
-- Who made the import, and what it has changed so far.
ALTER TABLE imports ADD COLUMN progress TEXT;
