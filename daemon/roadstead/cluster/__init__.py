"""Internal. The state that policy reads and plans on: nodes, their pods, claims, and columns over them."""
