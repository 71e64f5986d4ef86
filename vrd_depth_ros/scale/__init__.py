"""Metres from what the robot knows: its height, its motion, its laser and its depth sensor."""
