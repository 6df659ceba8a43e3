"""Internal. The scheduling queue: where each pending pod waits, and what wakes it."""
