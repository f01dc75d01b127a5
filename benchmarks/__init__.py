"""Measurements behind the tables in docs/. Run with ``python -m benchmarks``."""
