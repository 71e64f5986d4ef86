cmake_minimum_required(VERSION 3.20)
project(vrd_depth_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  # CMake refuses to export NumPy's headers from a virtual environment inside the source tree.
  set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endif()

# The generator has already installed a Python package of this name, which rules out
# ament_python_install_package. Ours is laid over it, and its __init__.py replaces the empty one.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN "*.pyc" EXCLUDE PATTERN "__pycache__" EXCLUDE)
install(DIRECTORY config launch models rviz DESTINATION share/${PROJECT_NAME})

# `env python3` lets the executables run in whichever virtual environment is active.
function(install_entry_point name module destination)
  set(script ${PROJECT_BINARY_DIR}/entry_points/${name})
  file(GENERATE OUTPUT ${script}
    CONTENT "#!/usr/bin/env python3\nfrom ${PROJECT_NAME}.${module} import main\n\nraise SystemExit(main())\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS ${script} DESTINATION ${destination})
endfunction()
install_entry_point(vrd-depth cli.main bin)
install_entry_point(vrd_depth_node nodes.depth_node lib/${PROJECT_NAME})
install_entry_point(vrd_world_node nodes.world_node lib/${PROJECT_NAME})
install_entry_point(vrd_detector_node nodes.detector_node lib/${PROJECT_NAME})
install_entry_point(vrd_camera_node tools.camera_node lib/${PROJECT_NAME})
install_entry_point(vrd_rviz tools.rviz lib/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
