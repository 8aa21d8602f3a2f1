CREATE TRIGGER trajectories_no_update BEFORE UPDATE ON trajectories
BEGIN SELECT RAISE(ABORT, 'trajectories is append-only'); END;
