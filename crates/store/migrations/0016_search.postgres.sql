-- The search index. Triggers note each row that changes in `search_queue`, which is cheap, and `lists/index.rs` reads
-- the words of those rows later. A row that is deleted leaves the index at once. A backup carries none of this.
CREATE TABLE search_queue (number BIGSERIAL PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE search_entries (
    number BIGSERIAL PRIMARY KEY,
    name   TEXT NOT NULL UNIQUE,
    terms  TEXT NOT NULL,
    vector TSVECTOR GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED
);
CREATE INDEX search_terms ON search_entries USING GIN (vector);

-- The update locks a name that is queued already, so that it is not read before this change commits.
CREATE FUNCTION search_later(changed TEXT) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO search_queue (name) VALUES (changed) ON CONFLICT (name) DO UPDATE SET name = changed;
END $$;
CREATE FUNCTION search_no_more(removed TEXT) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM search_queue WHERE name = removed;
    DELETE FROM search_entries WHERE name = removed;
END $$;

INSERT INTO search_queue (name) SELECT 'cases/' || skill || '/' || id FROM cases ORDER BY skill, position;
CREATE FUNCTION search_cases() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'DELETE' THEN PERFORM search_no_more('cases/' || old.skill || '/' || old.id);
    ELSE PERFORM search_later('cases/' || new.skill || '/' || new.id);
    END IF;
    IF old.skill <> new.skill THEN PERFORM search_later('cases/' || old.skill || '/' || old.id); END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER searched AFTER INSERT OR DELETE OR UPDATE OF skill, split, private, source, expected, note, setup ON cases
FOR EACH ROW EXECUTE FUNCTION search_cases();

INSERT INTO search_queue (name) SELECT 'candidates/' || id FROM candidates ORDER BY created_at;
CREATE FUNCTION search_candidates() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'DELETE' THEN PERFORM search_no_more('candidates/' || old.id);
    ELSE PERFORM search_later('candidates/' || new.id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER searched AFTER INSERT OR DELETE OR UPDATE OF skill, state ON candidates
FOR EACH ROW EXECUTE FUNCTION search_candidates();

INSERT INTO search_queue (name) SELECT 'audit/' || seq FROM audit ORDER BY seq;
CREATE FUNCTION search_audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM search_later('audit/' || new.seq);
    RETURN NULL;
END $$;
CREATE TRIGGER searched AFTER INSERT ON audit
FOR EACH ROW EXECUTE FUNCTION search_audit();

INSERT INTO search_queue (name) SELECT 'incidents/' || id FROM watch_entries WHERE kind = 'incident' ORDER BY updated_at;
CREATE FUNCTION search_watch_entries() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'DELETE' THEN PERFORM search_no_more('incidents/' || old.id);
    ELSIF new.kind = 'incident' THEN PERFORM search_later('incidents/' || new.id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER searched AFTER INSERT OR DELETE OR UPDATE OF body ON watch_entries
FOR EACH ROW EXECUTE FUNCTION search_watch_entries();

INSERT INTO search_queue (name) SELECT 'workflows/' || name FROM watch_workflows ORDER BY updated_at;
CREATE FUNCTION search_watch_workflows() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'DELETE' THEN PERFORM search_no_more('workflows/' || old.name);
    ELSIF old.health IS DISTINCT FROM new.health THEN PERFORM search_later('workflows/' || new.name);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER searched AFTER INSERT OR DELETE OR UPDATE OF health ON watch_workflows
FOR EACH ROW EXECUTE FUNCTION search_watch_workflows();

-- Tasks are the most by far, so they are read last.
INSERT INTO search_queue (name) SELECT 'tasks/' || id FROM tasks ORDER BY created_at;
CREATE FUNCTION search_tasks() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'DELETE' THEN PERFORM search_no_more('tasks/' || old.id);
    ELSE PERFORM search_later('tasks/' || new.id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER searched AFTER INSERT OR DELETE OR UPDATE OF skill, status, body ON tasks
FOR EACH ROW EXECUTE FUNCTION search_tasks();
