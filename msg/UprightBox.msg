# A box that stands upright, in metres in the optical frame. All NaN if it is unknown.

geometry_msgs/Point centre

# Along the box's own axes: x and y are level, and z is its height.
geometry_msgs/Vector3 size

# Turns the box's axes into the optical frame's; its z axis is the graph's up.
geometry_msgs/Quaternion orientation
