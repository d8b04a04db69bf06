"""The rclpy wiring of the pipelines."""
