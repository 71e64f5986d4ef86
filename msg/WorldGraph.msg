# Every confirmed object that the world remembers, and how they relate.

# The present time, and the world's frame.
std_msgs/Header header

WorldObject[] objects

# on, in, under and next to, sorted by falling confidence. "next to" is given one way round.
Relation[] relations
