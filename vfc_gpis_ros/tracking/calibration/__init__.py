"""Finding a moving sensor's mount error, latency and jitter from how its frames fit each other."""
