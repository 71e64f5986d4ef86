# One real object that the world remembers. Metres are in the frame of the message that holds it.

# It lasts, and is never given to another object.
string id

# The class that most of its detections gave.
string label

# From 0 to 1: how steadily it is detected, under this label, when it is in plain view.
float32 confidence

# The centre of its upright box, turned so that x lies along its length.
geometry_msgs/Pose pose

# Length, width and height.
geometry_msgs/Vector3 size

# Of the position: 3x3, row by row.
float64[9] covariance

# The stamps of the first and the last image that showed it.
builtin_interfaces/Time first_seen
builtin_interfaces/Time last_seen

# "floor" or "surface" if it rests on one that no detector names, or else empty.
string surface
