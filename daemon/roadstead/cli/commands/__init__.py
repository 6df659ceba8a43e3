"""Internal. One module for each command."""
