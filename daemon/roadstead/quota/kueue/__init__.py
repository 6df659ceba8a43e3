"""Internal. Kueue's policy on the quota tree: cohorts, flavors, preemption and fair sharing."""
