-- The name of the group that a case was imported with.
ALTER TABLE cases ADD COLUMN group_name TEXT;
-- The id of the first case of its group, unless that is its own.
ALTER TABLE cases ADD COLUMN group_id TEXT;
-- new: its split is provisional, and nothing has read it. sided: its split stands, but its group must be worked out.
-- grouped: both are known.
ALTER TABLE cases ADD COLUMN placement TEXT NOT NULL DEFAULT 'sided';
CREATE INDEX cases_to_group ON cases (skill, position) WHERE placement <> 'grouped';
