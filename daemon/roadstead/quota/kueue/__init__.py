"""Internal. Kueue's policy on the quota tree: ClusterQueues, cohorts, flavors, preemption and fair sharing."""
