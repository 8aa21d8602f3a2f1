-- Who rejected a candidate or rolled it back, and why, if a person did.
ALTER TABLE candidates ADD COLUMN decision TEXT;
CREATE INDEX candidates_by_skill ON candidates (skill, created_at);

-- What an operation was asked to do beyond its kind, and how far it has got.
ALTER TABLE operations ADD COLUMN arguments TEXT;
ALTER TABLE operations ADD COLUMN progress TEXT;
CREATE INDEX operations_by_subject ON operations (subject, created_at);

-- The case that this feedback was the last to change, and what that held before.
ALTER TABLE feedback ADD COLUMN case_id TEXT;
ALTER TABLE feedback ADD COLUMN case_change TEXT;
CREATE INDEX feedback_by_case ON feedback (case_id) WHERE case_id IS NOT NULL;

-- What the Supervisor watches a skill by. The cost is in billionths of a dollar.
ALTER TABLE samples ADD COLUMN model TEXT;
ALTER TABLE samples ADD COLUMN latency_ms BIGINT;
ALTER TABLE samples ADD COLUMN cost BIGINT;
CREATE INDEX samples_requested ON samples (ended_at) WHERE requested IS NOT NULL;

CREATE INDEX cases_by_side ON cases (skill, split, private);
-- These two lists put what is in trouble first. The expressions must be those of `lists/kinds.rs`.
CREATE INDEX watch_entries_listed ON watch_entries (kind, (is_open * 100000000000000000 + updated_at));
CREATE INDEX watch_workflows_listed ON watch_workflows
    ((CASE health WHEN 'degraded' THEN 2 WHEN 'progressing' THEN 1 ELSE 0 END * 100000000000000000 + updated_at))
    WHERE health <> 'gone';

-- In millionths, or -1 for a missing grade, so that a page can list the worst first. Older results all have 0.
ALTER TABLE evaluation_results ADD COLUMN score BIGINT NOT NULL DEFAULT 0;
CREATE INDEX evaluation_results_by_score ON evaluation_results (evaluation_id, score, position);
