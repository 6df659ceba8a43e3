"""Internal. Priority preemption, and the ledger of evictions that every policy shares."""
