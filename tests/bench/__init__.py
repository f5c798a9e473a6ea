"""Benchmarks: run them with tests/bench/run."""
