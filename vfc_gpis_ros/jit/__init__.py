"""How kernels are compiled, cached and threaded; SIMD; and small vectors in registers."""
