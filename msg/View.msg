# What one camera image tells vrd_world_node. It has no history. An unknown number is NaN.

# The image's own header, whose frame is the optical one.
std_msgs/Header header

# The image's size and lens. fx is 0 if the intrinsics are unknown.
uint32 width
uint32 height
float64 fx
float64 fy
float64 cx
float64 cy
string distortion_model
float64[] distortion

# The camera node's image_rotation.
uint16 rotation

# One entry for each of the N detected objects.
string[] labels
float32[] scores

# N x 4: x0, y0, x1, y1 in the image's pixels.
float32[] boxes

# Metres along the optical axis to each visible surface, and their relative standard deviations.
float32[] depths
float32[] depth_stddevs

# N x 3: each upright box's length, width and height, and the direction of its length.
float32[] sizes
float32[] headings

# M x 2: the subject and object of each pair that may be related. Other pairs are not.
uint16[] pairs

# M x 4: the confidence of on, in, under and next to.
float32[] relations

# N x 2: the confidence that each object rests on the floor, and on another unnamed surface.
float32[] surfaces

# The whole image's depth in metres, small, row by row. Empty if the image has no metres.
uint32 depth_map_width
float32[] depth_map

# Relative standard deviations: of that map at one place, and of the scale that all depths share.
float32 depth_map_stddev
float32 scale_stddev

# The picture is blank or blurred, so the detector's silence says nothing about what is there.
bool poor_picture
