"""Generated and real data for the benchmarks and the tests, and how a model is scored on it."""
