"""Internal. Admits whole workloads against quota and nodes in one plan: queues, gangs and their policies."""
