"""What exercises the node from outside: the demo, the soak test and the benchmarks."""
