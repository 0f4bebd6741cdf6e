"""The benchmarks. Run each from the top of the repository, as in `python -m scripts.bench.speed --help`."""
