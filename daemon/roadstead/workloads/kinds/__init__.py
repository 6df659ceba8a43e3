"""Internal. What each kind of object says about its pods."""
