-- Every question for a person, in place of one table for tasks' questions and another for the rest.
CREATE TABLE questions (
    id         TEXT PRIMARY KEY,
    -- The id of a candidate, a strategy, an action or a task.
    subject    TEXT NOT NULL,
    -- For a task's question: the task, and where in its trajectory the question arose.
    task_id    TEXT REFERENCES tasks,
    place      TEXT,
    question   TEXT NOT NULL,
    -- The hash of exactly what an approval allows.
    digest     TEXT NOT NULL,
    summary    TEXT NOT NULL,
    -- pending, approved, denied or withdrawn
    state      TEXT NOT NULL,
    decided_by TEXT,
    created_at BIGINT NOT NULL,
    -- A task's question does not expire.
    expires_at BIGINT
);

INSERT INTO questions (id, subject, question, digest, summary, state, decided_by, created_at, expires_at)
SELECT id, subject, '{"kind":"' || kind || '"}', digest, summary, state, decided_by, created_at, expires_at FROM reviews;

-- The old place ends with a space and the question's hash.
INSERT INTO questions (id, subject, task_id, place, question, digest, summary, state, created_at)
SELECT id, task_id, task_id, substr(place, 1, length(place) - 65), question, substr(place, length(place) - 63), '',
       state, created_at
FROM approvals;

DROP TABLE reviews;
DROP TABLE approvals;
ALTER TABLE questions RENAME TO approvals;
CREATE INDEX approvals_by_state ON approvals (state, expires_at);
CREATE INDEX approvals_by_subject ON approvals (subject, created_at);
CREATE INDEX approvals_by_task ON approvals (task_id) WHERE task_id IS NOT NULL;

-- The models, graders and checks that a replay ran with. An older one has only the words in `models`.
ALTER TABLE replays ADD COLUMN conditions TEXT;

-- Who is running a round of evolution on each skill. The row stays, so that its fence never goes back.
CREATE TABLE round_locks (
    skill       TEXT PRIMARY KEY,
    owner       TEXT,
    fence       BIGINT NOT NULL,
    lease_until BIGINT NOT NULL
);
