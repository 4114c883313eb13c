"""Reading counts, sheets and lists; writing files atomically."""
