-- The search index. Triggers note each row that changes in `search_queue`, which is cheap, and `lists/index.rs` reads
-- the words of those rows later. A row that is deleted leaves the index at once. A backup carries none of this.
CREATE TABLE search_queue (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE search_entries (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, terms TEXT NOT NULL);
CREATE VIRTUAL TABLE search_terms USING fts5 (
    terms, content = search_entries, content_rowid = number,
    tokenize = ascii, detail = none, columnsize = 0, prefix = '4 5 6 7 8 9 10 11 12 13 14'
);
INSERT INTO search_terms (search_terms, rank) VALUES ('secure-delete', 1);

CREATE TRIGGER search_entries_added AFTER INSERT ON search_entries BEGIN
    INSERT INTO search_terms (rowid, terms) VALUES (new.number, new.terms);
END;
CREATE TRIGGER search_entries_changed AFTER UPDATE ON search_entries BEGIN
    INSERT INTO search_terms (search_terms, rowid, terms) VALUES ('delete', old.number, old.terms);
    INSERT INTO search_terms (rowid, terms) VALUES (new.number, new.terms);
END;
CREATE TRIGGER search_entries_removed AFTER DELETE ON search_entries BEGIN
    INSERT INTO search_terms (search_terms, rowid, terms) VALUES ('delete', old.number, old.terms);
END;

INSERT INTO search_queue (name) SELECT 'cases/' || skill || '/' || id FROM cases ORDER BY skill, position;
CREATE TRIGGER cases_added AFTER INSERT ON cases BEGIN
    INSERT INTO search_queue (name) VALUES ('cases/' || new.skill || '/' || new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER cases_changed AFTER UPDATE OF skill, split, private, source, expected, note, setup ON cases BEGIN
    INSERT INTO search_queue (name) VALUES ('cases/' || old.skill || '/' || old.id) ON CONFLICT DO NOTHING;
    INSERT INTO search_queue (name) VALUES ('cases/' || new.skill || '/' || new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER cases_removed AFTER DELETE ON cases BEGIN
    DELETE FROM search_queue WHERE name = 'cases/' || old.skill || '/' || old.id;
    DELETE FROM search_entries WHERE name = 'cases/' || old.skill || '/' || old.id;
END;

INSERT INTO search_queue (name) SELECT 'candidates/' || id FROM candidates ORDER BY created_at;
CREATE TRIGGER candidates_added AFTER INSERT ON candidates BEGIN
    INSERT INTO search_queue (name) VALUES ('candidates/' || new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER candidates_changed AFTER UPDATE OF skill, state ON candidates BEGIN
    INSERT INTO search_queue (name) VALUES ('candidates/' || new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER candidates_removed AFTER DELETE ON candidates BEGIN
    DELETE FROM search_queue WHERE name = 'candidates/' || old.id;
    DELETE FROM search_entries WHERE name = 'candidates/' || old.id;
END;

INSERT INTO search_queue (name) SELECT 'audit/' || seq FROM audit ORDER BY seq;
CREATE TRIGGER audit_added AFTER INSERT ON audit BEGIN
    INSERT INTO search_queue (name) VALUES ('audit/' || new.seq) ON CONFLICT DO NOTHING;
END;

INSERT INTO search_queue (name) SELECT 'incidents/' || id FROM watch_entries WHERE kind = 'incident' ORDER BY updated_at;
CREATE TRIGGER watch_entries_added AFTER INSERT ON watch_entries WHEN new.kind = 'incident' BEGIN
    INSERT INTO search_queue (name) VALUES ('incidents/' || new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER watch_entries_changed AFTER UPDATE OF body ON watch_entries WHEN new.kind = 'incident' BEGIN
    INSERT INTO search_queue (name) VALUES ('incidents/' || new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER watch_entries_removed AFTER DELETE ON watch_entries WHEN old.kind = 'incident' BEGIN
    DELETE FROM search_queue WHERE name = 'incidents/' || old.id;
    DELETE FROM search_entries WHERE name = 'incidents/' || old.id;
END;

INSERT INTO search_queue (name) SELECT 'workflows/' || name FROM watch_workflows ORDER BY updated_at;
CREATE TRIGGER watch_workflows_added AFTER INSERT ON watch_workflows BEGIN
    INSERT INTO search_queue (name) VALUES ('workflows/' || new.name) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER watch_workflows_changed AFTER UPDATE OF health ON watch_workflows WHEN old.health <> new.health BEGIN
    INSERT INTO search_queue (name) VALUES ('workflows/' || new.name) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER watch_workflows_removed AFTER DELETE ON watch_workflows BEGIN
    DELETE FROM search_queue WHERE name = 'workflows/' || old.name;
    DELETE FROM search_entries WHERE name = 'workflows/' || old.name;
END;

-- Tasks are the most by far, so they are read last.
INSERT INTO search_queue (name) SELECT 'tasks/' || id FROM tasks ORDER BY created_at;
CREATE TRIGGER tasks_added AFTER INSERT ON tasks BEGIN
    INSERT INTO search_queue (name) VALUES ('tasks/' || new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER tasks_changed AFTER UPDATE OF skill, status, body ON tasks BEGIN
    INSERT INTO search_queue (name) VALUES ('tasks/' || new.id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER tasks_removed AFTER DELETE ON tasks BEGIN
    DELETE FROM search_queue WHERE name = 'tasks/' || old.id;
    DELETE FROM search_entries WHERE name = 'tasks/' || old.id;
END;
