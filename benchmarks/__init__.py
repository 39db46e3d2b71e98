"""coocdb's benchmarks. Run `python -m benchmarks --help`, and see docs/benchmarks.md."""
