"""ROS messages to and from arrays, and the TF buffer."""
