"""Internal. The built-in plugins, a file for each."""
