"""Internal. Chooses a node for one pod: filters, scores and the caches that make them quick."""
