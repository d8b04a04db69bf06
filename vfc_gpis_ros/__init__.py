"""Gaussian Process Implicit Surfaces and Vector Field Consensus for ROS 2."""
