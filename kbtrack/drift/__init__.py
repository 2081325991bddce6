"""What changed between revisions, what looks wrong in one, and the commits behind it."""
