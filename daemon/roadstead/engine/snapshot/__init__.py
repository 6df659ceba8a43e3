"""Internal. What a journal stores of the engine."""
