-- Every strategy that was ever proposed. The live one is the promoted one that was promoted last.
CREATE TABLE strategies (
    number      BIGINT PRIMARY KEY,
    digest      TEXT NOT NULL REFERENCES blobs,
    -- The strategy that was live when this one was proposed, or 0 for the first.
    parent      BIGINT NOT NULL,
    state       TEXT NOT NULL,
    standing    TEXT,
    author      TEXT NOT NULL,
    reason      TEXT NOT NULL,
    -- The grounds for its state.
    outcome     TEXT NOT NULL,
    races       BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    -- Counts promotions.
    reign       BIGINT,
    UNIQUE (parent, digest)
);
CREATE INDEX strategies_by_state ON strategies (state, reign);

-- Every variant that a search compared. Nothing in this table or the next two comes from a held-out case.
CREATE TABLE archive (
    skill    TEXT NOT NULL REFERENCES skills,
    digest   TEXT NOT NULL,
    -- In millionths.
    score    BIGINT NOT NULL,
    raced_at BIGINT NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (skill, digest)
);
CREATE INDEX archive_by_time ON archive (skill, raced_at, digest);
CREATE INDEX archive_by_score ON archive (skill, score, digest);
CREATE INDEX candidates_by_content ON candidates (skill, digest);

CREATE TABLE rounds (
    number       BIGINT PRIMARY KEY,
    evolution_id TEXT NOT NULL UNIQUE REFERENCES evolutions,
    skill        TEXT NOT NULL,
    strategy     BIGINT NOT NULL REFERENCES strategies,
    -- 1 once Meta has drawn its conclusions from it.
    studied      BIGINT NOT NULL,
    body         TEXT NOT NULL
);
CREATE INDEX rounds_by_skill ON rounds (skill, number);
CREATE INDEX rounds_by_strategy ON rounds (strategy, number);

CREATE TABLE insights (
    number BIGINT PRIMARY KEY,
    body   TEXT NOT NULL
);
