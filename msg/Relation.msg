# A triple such as (cup, on, table). Left, right, front and behind are as the camera sees them.

# Indices into the objects of the same message. In surface_relations, object_index is into surfaces.
uint32 subject_index
uint32 object_index

string predicate

# How much it is worth saying, from 0 to 1.
float32 score

# The chance that it is physically true, from 0 to 1. NaN if it is unknown.
float32 confidence
