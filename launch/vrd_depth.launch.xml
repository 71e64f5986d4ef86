<?xml version="1.0" encoding="UTF-8"?>
<launch>
  <arg name="image" default="image" description="The camera's Image or CompressedImage topic"/>
  <arg name="camera_info" default="camera_info" description="The camera's CameraInfo topic"/>
  <arg name="detections" default="detections" description="The detector's topic"/>
  <arg name="label_info" default="label_info" description="The detector's LabelInfo topic"/>
  <arg name="sensor_depth" default="sensor_depth" description="A depth topic aligned to the image"/>
  <arg name="scan" default="scan" description="A LaserScan topic, which gives the scale"/>
  <arg name="namespace" default="" description="The namespace of all nodes; one for each camera"/>
  <arg name="params_file" default="$(find-pkg-share vrd_depth_ros)/config/vrd_depth.yaml"
       description="A ROS parameter file"/>
  <arg name="model" default="" description="A bundle's folder; overrides the parameter file"/>
  <arg name="backend" default="" description="The runtime; overrides the parameter file"/>
  <arg name="labels" default="" description="The detector's vocabulary; overrides the parameter file"/>
  <arg name="use_sim_time" default="false" description="Follow /clock"/>
  <arg name="detector" default="false" description="Start the bundled detector"/>
  <arg name="detector_model" default="" description="A transformers detection model or an exported bundle"/>
  <arg name="world" default="false" description="Start the world node; once for all cameras"/>
  <arg name="world_file" default="" description="The file that it loads and saves the world in"/>
  <arg name="world_frame" default="" description="Its frame; by default map, or else odom"/>
  <arg name="rviz" default="false" description="Start rviz2"/>
  <arg name="fixed_frame" default="" description="rviz2's fixed frame; by default, the node's"/>
  <arg name="large_images" default="false"
       description="Force the Fast DDS profile for large images, even over one in the environment"/>

  <!-- No set_remap or set_parameter here: both would append to a parent's list, even in a group. -->
  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <let name="share" value="$(find-pkg-share vrd_depth_ros)"/>
    <!-- Fail on a missing file, which <param> would pass over. -->
    <let name="params_file" value="$(eval 'open(r&quot;$(var params_file)&quot;).name')"/>

    <group if="$(var large_images)" scoped="false">
      <let name="localhost_only" value="$(eval '\'$(env ROS_LOCALHOST_ONLY 0)\' == \'1\'')"/>
      <!-- Not <log>: newer releases want a level on it, and older ones refuse that. -->
      <executable if="$(var localhost_only)" output="screen"
                  cmd="echo large_images is ignored: its UDP would get around ROS_LOCALHOST_ONLY=1"/>
      <let name="dds" value="FASTRTPS"/>
      <let name="dds" value="FASTDDS" if="$(eval '\'$(env ROS_DISTRO jazzy)\' >= \'kilted\'')"/>
      <set_env unless="$(var localhost_only)" name="$(var dds)_DEFAULT_PROFILES_FILE"
               value="$(var share)/config/fastdds_large_images.xml"/>
    </group>

    <let name="overrides"
         value='model=r"$(var model)", backend=r"$(var backend)", labels=r"$(var labels)",'/>
    <node pkg="vrd_depth_ros" exec="vrd_depth_node" output="screen">
      <param from="$(var params_file)"/>
      <param from="$(var share)/launch/overrides.yaml" allow_substs="true"/>
      <remap from="image" to="$(var image)"/>
      <remap from="camera_info" to="$(var camera_info)"/>
      <remap from="detections" to="$(var detections)"/>
      <remap from="label_info" to="$(var label_info)"/>
      <remap from="sensor_depth" to="$(var sensor_depth)"/>
      <remap from="scan" to="$(var scan)"/>
    </node>

    <let name="overrides" value='model=r"$(var detector_model)", backend=r"$(var backend)",
                                 camera_params_file=r"$(var params_file)",'/>
    <node if="$(var detector)" pkg="vrd_depth_ros" exec="vrd_detector_node" output="screen">
      <param from="$(var params_file)"/>
      <param from="$(var share)/launch/overrides.yaml" allow_substs="true"/>
      <remap from="image" to="$(var image)"/>
      <remap from="detections" to="$(var detections)"/>
    </node>

    <let name="overrides" value='world_file=r"$(var world_file)", world_frame=r"$(var world_frame)",'/>
    <node if="$(var world)" pkg="vrd_depth_ros" exec="vrd_world_node" output="screen">
      <param from="$(var params_file)"/>
      <param from="$(var share)/launch/overrides.yaml" allow_substs="true"/>
    </node>

    <group if="$(var rviz)">
      <let name="overrides" value=""/>
      <let name="overrides" value="world=True," if="$(var world)"/>
      <let name="config" value="$(var share)/rviz/vrd_depth.rviz"/>
      <let name="config" value="$(var share)/rviz/vrd_world.rviz" if="$(var world)"/>
      <let name="named" value="$(eval 'bool(r\'$(var fixed_frame)\')')"/>
      <node if="$(var named)" pkg="rviz2" exec="rviz2"
            args="-d $(var config) -f $(var fixed_frame)">
        <param from="$(var share)/launch/overrides.yaml" allow_substs="true"/>
      </node>
      <node unless="$(var named)" pkg="vrd_depth_ros" exec="vrd_rviz" output="screen"
            args="-d $(var config)">
        <param from="$(var share)/launch/overrides.yaml" allow_substs="true"/>
      </node>
    </group>
  </group>
</launch>
