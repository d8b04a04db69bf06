"""From a depth image or a cloud to oriented, weighted samples of the surface."""
