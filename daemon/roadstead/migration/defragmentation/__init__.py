"""Internal. Moves a few pods so that a waiting pod or gang fits."""

NAME = "defragmentation"
