CREATE TRIGGER trajectories_no_update BEFORE UPDATE ON trajectories
EXECUTE FUNCTION refuse_change();
