-- 1 where the version's student answered, and 0 where it passed the request on.
ALTER TABLE samples ADD COLUMN student BIGINT;
-- Whether the model agreed with the student when it was asked too. -1 from then until it has answered.
ALTER TABLE samples ADD COLUMN agreed BIGINT;
-- What it said, and what that cost.
ALTER TABLE samples ADD COLUMN audit TEXT;
-- A hash of the audited input, so that repeats of it count once.
ALTER TABLE samples ADD COLUMN asked BIGINT;
CREATE INDEX samples_audited ON samples (skill, version, ended_at) WHERE agreed IS NOT NULL;

-- What a student that promises an agreement did on held-out rows.
ALTER TABLE replays ADD COLUMN student TEXT;

-- What changes about a student, which its versions cannot hold.
CREATE TABLE students (
    skill      TEXT NOT NULL REFERENCES skills,
    id         TEXT NOT NULL,
    -- In millionths: the agreement with the model that its replay holds it to.
    audit_bar  BIGINT,
    -- When it was fitted or a successor was last tried, and how many rows there were then.
    fitted_at  BIGINT,
    known_rows BIGINT NOT NULL DEFAULT 0,
    -- When and why it stepped aside.
    withdrawal TEXT,
    PRIMARY KEY (skill, id)
);
