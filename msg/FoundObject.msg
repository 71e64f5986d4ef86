# Where an object that was asked for is.

string id
string label

# The centre of its upright box, in the world's frame, with the present time.
geometry_msgs/PoseStamped pose

# Length, width and height.
geometry_msgs/Vector3 size

# Of the position: 3x3, row by row.
float64[9] covariance

# Seconds since it was last seen; infinite if that was before time jumped back.
float32 age

# Metres from the robot; NaN if it is not known where the robot is.
float32 distance

# "on" or "in", and what it is on or in; all empty if that is not known. A surface that no
# detector names has the id and label "floor" or "surface".
string support_predicate
string support_id
string support_label

# A goal for navigation: on the plane z = 0, facing the object from the side that it was last
# seen from, and clear of it and of its support.
geometry_msgs/PoseStamped goal
