-- What the Supervisor keeps. Each body is JSON of its own; the other columns are what it searches by.
CREATE TABLE watch_workflows (
    name       TEXT PRIMARY KEY,
    state      TEXT NOT NULL,
    -- healthy, progressing, degraded or gone
    health     TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- When time alone could next change what is wrong with it.
    due_at     BIGINT,
    body       TEXT NOT NULL
);
CREATE INDEX watch_workflows_by_health ON watch_workflows (health, updated_at, state);
CREATE INDEX watch_workflows_by_due ON watch_workflows (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE watch_links (
    workflow TEXT NOT NULL REFERENCES watch_workflows ON DELETE CASCADE,
    -- after or step_of a workflow; reads or writes a data set
    kind     TEXT NOT NULL,
    target   TEXT NOT NULL,
    PRIMARY KEY (workflow, kind, target)
);
CREATE INDEX watch_links_by_target ON watch_links (target, kind);

-- Incidents, actions, and each runbook's record.
CREATE TABLE watch_entries (
    kind       TEXT NOT NULL,
    id         TEXT NOT NULL,
    workflow   TEXT NOT NULL,
    -- What is open is never removed.
    is_open    BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (kind, id)
);
CREATE INDEX watch_entries_by_time ON watch_entries (kind, is_open, updated_at);
CREATE INDEX watch_entries_by_workflow ON watch_entries (workflow, kind, is_open, updated_at);
