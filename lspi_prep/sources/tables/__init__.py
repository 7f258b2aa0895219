"""A graph from a user's own tables, as a `graph.toml` or the same keys in Python describe them."""
