-- Runs of `eval` and `compare` on stored versions.
CREATE TABLE evaluations (
    id         TEXT PRIMARY KEY,
    skill      TEXT NOT NULL REFERENCES skills,
    created_at BIGINT NOT NULL,
    body       TEXT NOT NULL
);
CREATE INDEX evaluations_by_skill ON evaluations (skill, created_at);

CREATE TABLE evaluation_results (
    evaluation_id TEXT NOT NULL REFERENCES evaluations,
    position      BIGINT NOT NULL,
    case_id       TEXT NOT NULL,
    body          TEXT NOT NULL,
    PRIMARY KEY (evaluation_id, position)
);
CREATE INDEX evaluation_results_by_case ON evaluation_results (case_id);

-- The latest check of a judge against people's ratings, by a hash of its model and its rubric.
CREATE TABLE judge_checks (
    judge TEXT PRIMARY KEY,
    body  TEXT NOT NULL
);
