"""Internal. Runs the engine in virtual time, against a simulated cluster."""
