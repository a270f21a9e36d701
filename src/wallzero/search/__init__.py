"""One search over a forest of array trees, with a launcher for the CPU and one for CUDA."""
