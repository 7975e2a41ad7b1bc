"""The experiments behind `docs/results.md`, each a function from a `Lab` to tables. May import the whole library."""
