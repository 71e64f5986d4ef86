# For vrd_depth.launch.xml: the arguments that were given, as parameters of one node. An empty
# argument must leave its parameter alone, and <param> takes no condition.
# ROS applies sections in the order in which it first meets their names. This one matches any node,
# as /** does, but comes after the parent's parameters and every section of the parameter file.
/**/*:
  ros__parameters: $(eval '{name: value for name, value in dict(
    $(var overrides) use_sim_time="$(var use_sim_time)".lower() in ("true", "1")).items() if value}')
