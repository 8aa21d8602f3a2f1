-- A skill's former name keeps its row and its versions, which cannot be deleted, and points to the present name.
ALTER TABLE skills ADD COLUMN renamed_to TEXT;
ALTER TABLE skills ADD COLUMN archived BIGINT NOT NULL DEFAULT 0;

-- The side that each removed case was on, so that one which search has seen never comes back held out.
CREATE TABLE removed_cases (
    skill TEXT NOT NULL REFERENCES skills,
    id    TEXT NOT NULL,
    split TEXT NOT NULL,
    PRIMARY KEY (skill, id)
);

-- The inputs of cases that were removed or corrected. An example of one is shown only while a case bears it out.
CREATE TABLE retractions (
    skill   TEXT NOT NULL REFERENCES skills,
    -- A hash, since the text may be what had to go.
    input   TEXT NOT NULL,
    case_id TEXT NOT NULL,
    PRIMARY KEY (skill, input, case_id)
);

-- Raised by whatever changes how a stored version is read: a retraction, a retracted case's return, or a rename.
CREATE TABLE revision (number BIGINT NOT NULL);
INSERT INTO revision (number) VALUES (0);

CREATE TABLE imports (
    id    TEXT PRIMARY KEY,
    skill TEXT NOT NULL REFERENCES skills
);

-- The import that last added the case or set its answer.
ALTER TABLE cases ADD COLUMN import_id TEXT;

-- What a case held before an import changed its answer.
CREATE TABLE replaced_answers (
    skill          TEXT NOT NULL REFERENCES skills,
    case_id        TEXT NOT NULL,
    import_id      TEXT NOT NULL,
    expected       TEXT,
    source         TEXT NOT NULL,
    earlier_import TEXT,
    setup          TEXT,
    group_name     TEXT,
    PRIMARY KEY (skill, case_id, import_id)
);
