"""The public benchmarks: their folder layouts, the named datasets, and the synthetic demo."""
