# What one camera image shows: its objects, and how they relate.

# The image's own header. Positions are in its frame.
std_msgs/Header header

SceneObject[] objects

# Sorted by falling score.
Relation[] relations

# One entry per unordered pair, sorted by falling score.
DepthOrder[] depth_order

# The cues that gave the metres, joined by "+": sensor_depth, scan, motion, ground and network.
# Empty if there are no metres.
string scale_source

# The relative standard deviation of the frame's scale: 0.05 is 5%. NaN if there are no metres.
float32 scale_stddev

# The unit vector against gravity, from tf or else from the picture. NaN if it is unknown.
geometry_msgs/Vector3 up

# Level surfaces that no detection names, labelled "floor" or "surface". Their detection_index is -1.
SceneObject[] surfaces

# What rests on them: subject_index is into objects, and object_index into surfaces.
Relation[] surface_relations
