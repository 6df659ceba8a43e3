"""Internal. The domains of a cluster's network, and the arithmetic of fitting pods into them."""
