"""The clustering methods. Kernels are imported only when a method runs."""
