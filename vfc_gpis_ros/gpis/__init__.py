"""The surface: a Gaussian Process Implicit Surface from depth, clouds and touch."""
