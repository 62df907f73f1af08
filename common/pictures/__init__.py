"""What is computed from a picture once, by frozen models, and the cache that keeps it."""
