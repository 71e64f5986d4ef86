"""The rclpy nodes that run on a robot."""
