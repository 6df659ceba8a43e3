"""Internal. Questions about an engine. They only compute, and asking never changes a decision."""
