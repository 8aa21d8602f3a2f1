-- A decision that is a person's to make. It holds for one content hash, and until it expires.
CREATE TABLE reviews (
    id         TEXT PRIMARY KEY,
    -- candidate, strategy or action
    kind       TEXT NOT NULL,
    subject    TEXT NOT NULL,
    digest     TEXT NOT NULL,
    summary    TEXT NOT NULL,
    -- pending, approved, denied or withdrawn
    state      TEXT NOT NULL,
    decided_by TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX reviews_by_state ON reviews (state, expires_at);
CREATE INDEX reviews_by_subject ON reviews (subject, created_at);

-- A canary, or the watch that follows a promotion.
CREATE TABLE rollouts (
    id           TEXT PRIMARY KEY,
    candidate_id TEXT NOT NULL REFERENCES candidates,
    skill        TEXT NOT NULL,
    -- canary, held, watch or ended
    phase        TEXT NOT NULL,
    widenings    BIGINT NOT NULL,
    -- The version that it is compared with, and that a rollback restores.
    base_version BIGINT NOT NULL,
    -- For a watch, the version that is watched; otherwise 0.
    version      BIGINT NOT NULL,
    started_at   BIGINT NOT NULL,
    progress     TEXT NOT NULL,
    incident     TEXT,
    -- proven, or unproven where a person began it without a replay that passed
    standing     TEXT NOT NULL
);
CREATE UNIQUE INDEX rollouts_under_way ON rollouts (skill, version) WHERE phase <> 'ended';
CREATE INDEX rollouts_by_candidate ON rollouts (candidate_id, started_at);
CREATE INDEX rollouts_with_incidents ON rollouts (started_at) WHERE incident IS NOT NULL;

-- What the statistics need of each task that was answered or failed. Scores are in millionths.
CREATE TABLE samples (
    task_id  TEXT PRIMARY KEY REFERENCES tasks,
    skill    TEXT NOT NULL,
    -- 0 where a candidate served it.
    version  BIGINT NOT NULL,
    -- 1 if it came through a server.
    served   BIGINT NOT NULL,
    rollout  TEXT,
    user_key BIGINT,
    -- From 0 to 999, by hash: the judge takes the lowest.
    lot      BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    failure  TEXT,
    score    BIGINT,
    first    BIGINT,
    grading  TEXT,
    rated_at BIGINT,
    -- -1 where the judge gave no verdict, or there is no answer to judge.
    judged   BIGINT
);
CREATE INDEX samples_by_version ON samples (skill, version, ended_at);
CREATE INDEX samples_by_rollout ON samples (rollout, ended_at) WHERE rollout IS NOT NULL;
CREATE INDEX ratings_by_version ON samples (skill, version, rated_at) WHERE rated_at IS NOT NULL;
CREATE INDEX ratings_by_rollout ON samples (rollout, rated_at) WHERE rollout IS NOT NULL AND rated_at IS NOT NULL;
CREATE INDEX samples_by_time ON samples (ended_at);
CREATE INDEX samples_judged ON samples (ended_at) WHERE judged >= 0;

-- The samples, added up by UTC day, so that no chart reads history. They outlive the tasks.
CREATE TABLE tallies (
    day          BIGINT NOT NULL,
    skill        TEXT NOT NULL,
    version      BIGINT NOT NULL,
    succeeded    BIGINT NOT NULL,
    failed       BIGINT NOT NULL,
    scored       BIGINT NOT NULL,
    score        BIGINT NOT NULL,
    first_scored BIGINT NOT NULL,
    first_score  BIGINT NOT NULL,
    PRIMARY KEY (day, skill, version)
);

-- Each skill's trail as it last stood in each hour that changed it.
CREATE TABLE trail_marks (
    hour      BIGINT NOT NULL,
    skill     TEXT NOT NULL,
    pheromone BIGINT NOT NULL,
    PRIMARY KEY (hour, skill)
);

ALTER TABLE tasks ADD COLUMN user_key BIGINT;
CREATE INDEX tasks_by_user ON tasks (user_key, created_at) WHERE user_key IS NOT NULL;
CREATE INDEX tasks_by_skill ON tasks (skill, created_at);
CREATE INDEX tasks_by_status ON tasks (status, created_at);

ALTER TABLE cases ADD COLUMN private BIGINT NOT NULL DEFAULT 0;
-- The end user whose task last made or amended the case.
ALTER TABLE cases ADD COLUMN user_key BIGINT;
CREATE INDEX cases_by_user ON cases (user_key) WHERE user_key IS NOT NULL;

-- Blobs that are tasks' files, and may go when nothing holds them. All others stay.
CREATE TABLE files (
    digest     TEXT PRIMARY KEY,
    touched_at BIGINT NOT NULL
);
CREATE INDEX files_by_time ON files (touched_at);
CREATE TABLE holds (
    -- A task's id, or a skill's name and a case's id.
    holder TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (holder, digest)
);
CREATE INDEX holds_by_digest ON holds (digest);

CREATE TABLE tokens (
    hash       TEXT PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    role       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- Replies that are given again to a request with the same Idempotency-Key. `status` is 0 until there is one.
CREATE TABLE receipts (
    key         TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    status      BIGINT NOT NULL,
    body        TEXT NOT NULL,
    -- The task that the reply is about, so that it goes when the task does.
    task_id     TEXT,
    created_at  BIGINT NOT NULL
);
CREATE INDEX receipts_by_time ON receipts (created_at);
CREATE INDEX receipts_by_task ON receipts (task_id) WHERE task_id IS NOT NULL;

-- How far along the audit log each webhook has been told.
CREATE TABLE outbox (
    hook     TEXT PRIMARY KEY,
    seq      BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at   BIGINT NOT NULL
);

CREATE TABLE operations (
    id         TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    subject    TEXT NOT NULL,
    -- queued, running, succeeded or failed
    status     TEXT NOT NULL,
    owner      TEXT,
    result     TEXT NOT NULL,
    error      TEXT,
    created_at BIGINT NOT NULL
);
CREATE INDEX operations_by_status ON operations (status, created_at);
CREATE INDEX operations_by_time ON operations (created_at);

CREATE TABLE pause (paused BIGINT NOT NULL);
INSERT INTO pause VALUES (0);

-- Each skill's last unattended round.
CREATE TABLE loop_rounds (
    skill     TEXT PRIMARY KEY REFERENCES skills,
    at        BIGINT NOT NULL,
    fruitless BIGINT NOT NULL,
    note      TEXT NOT NULL
);
