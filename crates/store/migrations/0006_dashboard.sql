-- Who is signed in to the dashboard. Both columns hold hashes; the token may be one that is not stored.
CREATE TABLE sessions (
    hash       TEXT PRIMARY KEY,
    token      TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_token ON sessions (token, expires_at);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
