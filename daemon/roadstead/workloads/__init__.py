"""Internal. Gangs and queued work: who belongs to which, its life cycle, and the quota that it uses."""
