# One detected object, or a surface. An unknown number is NaN.

# Values of depth_source.
uint8 NONE=0
uint8 PREDICTED=1
uint8 MEASURED=2

# Stays the same across frames while tracking is on.
string id

# The class name; empty if it is unknown.
string label

# The detector's confidence.
float32 score

# Its place in the detections message; -1 if this image had no detection of it.
int32 detection_index

# x0, y0, x1, y1 in the camera image's pixels.
float32[4] box

# Metres along the optical axis.
float32 depth
uint8 depth_source

# The middle and the extent of its visible surface in metres, in the optical frame: x right, y down, z forward.
geometry_msgs/Point position
geometry_msgs/Vector3 size

# The standard deviation of position along each axis, in metres.
geometry_msgs/Vector3 position_stddev

# The covariance of position, and of box_3d's centre: 3x3, row by row. It is longest along the ray.
float32[9] position_covariance

# The whole object, with an allowance for the side that the camera cannot see.
UprightBox box_3d
