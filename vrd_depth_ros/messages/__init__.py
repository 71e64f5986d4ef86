"""ROS messages to and from this package's types, for rclpy and rosbags objects alike."""
