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
