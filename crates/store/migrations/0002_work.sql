-- A case's context, files, checks and recorded calls, where it has any.
ALTER TABLE cases ADD COLUMN setup TEXT;

-- A task that has not ended. Its row goes when it does, so a claim never looks at history.
CREATE TABLE jobs (
    task_id   TEXT PRIMARY KEY REFERENCES tasks,
    skill     TEXT NOT NULL,
    -- queued, running or awaiting_approval
    state     TEXT NOT NULL,
    owner     TEXT,
    -- Each claim raises it, and each write by a Worker checks it.
    fence     BIGINT NOT NULL,
    pheromone BIGINT NOT NULL,
    queued_at BIGINT NOT NULL
);
CREATE INDEX jobs_by_strength ON jobs (state, pheromone);
CREATE INDEX jobs_by_age ON jobs (state, queued_at);
CREATE INDEX jobs_by_skill ON jobs (state, skill);

CREATE TABLE claims (count BIGINT NOT NULL);
INSERT INTO claims VALUES (0);

-- The pheromone that feedback has left on each skill.
CREATE TABLE trails (
    skill     TEXT PRIMARY KEY REFERENCES skills,
    pheromone BIGINT NOT NULL
);

CREATE TABLE trajectories (
    task_id    TEXT NOT NULL REFERENCES tasks,
    lane       TEXT NOT NULL,
    position   BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (task_id, lane, position)
);

CREATE TABLE approvals (
    id         TEXT PRIMARY KEY,
    task_id    TEXT NOT NULL REFERENCES tasks,
    -- Where in the trajectory the question arose.
    place      TEXT NOT NULL,
    question   TEXT NOT NULL,
    -- pending, approved, denied or withdrawn
    state      TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (task_id, place)
);
CREATE INDEX approvals_by_state ON approvals (state, created_at);
