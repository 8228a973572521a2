"""The live node. Only this package imports rclpy."""
