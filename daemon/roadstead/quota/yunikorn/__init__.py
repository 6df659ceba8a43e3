"""Internal. YuniKorn's hierarchical queues, as a policy on the shared quota tree."""
