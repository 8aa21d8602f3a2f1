-- What gave a task its score: a `SignalKind`. Older rows have only their `grading`.
ALTER TABLE samples ADD COLUMN signal TEXT;
-- 1 where a rating was asked for. It was picked for what it would teach, so it is no part of any sample.
ALTER TABLE samples ADD COLUMN requested BIGINT;
-- How many of each signal had come since the skill's last evolution.
ALTER TABLE evolutions ADD COLUMN signals TEXT;
CREATE INDEX evolutions_with_signals ON evolutions (created_at) WHERE signals IS NOT NULL;

-- One row, once anything has been learned.
CREATE TABLE signal_weights (
    id   BIGINT PRIMARY KEY,
    body TEXT NOT NULL
);

-- Each time that a skill was taken from a published one.
CREATE TABLE upstreams (
    skill        TEXT NOT NULL REFERENCES skills,
    fetched_at   BIGINT NOT NULL,
    -- Empty where the skill was added from it.
    candidate_id TEXT NOT NULL,
    -- What was taken, which the next update is compared with.
    digest       TEXT NOT NULL REFERENCES blobs,
    body         TEXT NOT NULL,
    PRIMARY KEY (skill, candidate_id)
);
