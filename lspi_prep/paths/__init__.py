"""Meta-paths: their syntax, degrees and statistics, their discovery, and the selection of neighbours along them."""
