-- Leases run by the database's clock. Work whose lease has lapsed may be taken by any process.
ALTER TABLE jobs ADD COLUMN lease_until BIGINT NOT NULL DEFAULT 0;
-- How often that has happened to it.
ALTER TABLE jobs ADD COLUMN lapses BIGINT NOT NULL DEFAULT 0;
ALTER TABLE operations ADD COLUMN lease_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE operations ADD COLUMN fence BIGINT NOT NULL DEFAULT 0;
DROP TABLE claims;

-- When a watch last let failures pass that could not be repeated.
ALTER TABLE rollouts ADD COLUMN doubted_at BIGINT NOT NULL DEFAULT 0;

-- A tally is the sum of its parts. A writer adds to whichever part is not locked, so none waits for another.
CREATE TABLE tally_parts (
    day          BIGINT NOT NULL,
    skill        TEXT NOT NULL,
    version      BIGINT NOT NULL,
    part         BIGINT NOT NULL,
    succeeded    BIGINT NOT NULL,
    failed       BIGINT NOT NULL,
    scored       BIGINT NOT NULL,
    score        BIGINT NOT NULL,
    first_scored BIGINT NOT NULL,
    first_score  BIGINT NOT NULL,
    PRIMARY KEY (day, skill, version, part)
);
INSERT INTO tally_parts
SELECT day, skill, version, 0, succeeded, failed, scored, score, first_scored, first_score FROM tallies;
DROP TABLE tallies;
ALTER TABLE tally_parts RENAME TO tallies;

-- When each token will have its whole minute's worth of requests again.
CREATE TABLE rates (
    name    TEXT PRIMARY KEY,
    full_at BIGINT NOT NULL
);

-- The processes that will run pairs of others' replays.
CREATE TABLE helpers (
    owner       TEXT PRIMARY KEY,
    -- A hash of its models, tools and limits. It helps only where these are the same.
    terms       TEXT NOT NULL,
    lanes       BIGINT NOT NULL,
    lease_until BIGINT NOT NULL
);

-- A pair that a replay has offered to them.
CREATE TABLE offers (
    id          TEXT PRIMARY KEY,
    owner       TEXT NOT NULL,
    terms       TEXT NOT NULL,
    -- open, taken or answered
    state       TEXT NOT NULL,
    fence       BIGINT NOT NULL,
    lease_until BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    -- What is to be run, and then its result.
    body        TEXT NOT NULL
);
CREATE INDEX offers_by_state ON offers (state, terms, created_at);
