<?xml version="1.0" encoding="UTF-8"?>
<!--
  A Fast DDS profile for camera images. The default shared-memory segment holds 512 kB, less than
  one VGA frame, so best-effort images are lost and reliable ones are late.

  It takes effect in the process that publishes. Set this for the camera driver too:
    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds_large_images.xml   # Humble, Jazzy
    export FASTDDS_DEFAULT_PROFILES_FILE=/path/to/fastdds_large_images.xml    # Kilted and later

  ROS_LOCALHOST_ONLY=1 on Humble does not restrict the "udp" transport below. With that setting,
  delete its line under userTransports: ROS then adds one for the loopback interface.
-->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_shared_memory</transport_id>
        <type>SHM</type>
        <segment_size>67108864</segment_size>
        <port_queue_capacity>4096</port_queue_capacity>
      </transport_descriptor>
      <transport_descriptor>
        <transport_id>udp</transport_id>
        <type>UDPv4</type>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="large_images" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>large_shared_memory</transport_id>
          <transport_id>udp</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
