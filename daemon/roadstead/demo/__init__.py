"""Internal. The real daemon on a bus in memory, against a simulated cluster."""
