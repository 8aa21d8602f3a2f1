-- The key of the episode that a task is a call of. An episode has no row of its own: its rating is feedback on one of
-- its calls, and so goes when that does.
ALTER TABLE tasks ADD COLUMN episode TEXT;
CREATE INDEX tasks_by_episode ON tasks (episode, created_at) WHERE episode IS NOT NULL;
