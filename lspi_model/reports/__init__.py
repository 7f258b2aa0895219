"""Self-contained HTML pages: a run's report, and the parts that a study's report shares with it."""
