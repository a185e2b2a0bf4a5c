# For ros_gz_bridge: the sensors of a world from `mopt world`, on the topics of source:=gazebo.
# ROS names without a leading slash lie in the bridge's namespace, which is the agent's.

- gz_topic_name: /clock
  gz_type_name: gz.msgs.Clock
  ros_topic_name: /clock
  ros_type_name: rosgraph_msgs/msg/Clock
  direction: GZ_TO_ROS

- gz_topic_name: /drone/camera/image
  gz_type_name: gz.msgs.Image
  ros_topic_name: image
  ros_type_name: sensor_msgs/msg/Image
  direction: GZ_TO_ROS

- gz_topic_name: /drone/camera/camera_info
  gz_type_name: gz.msgs.CameraInfo
  ros_topic_name: camera_info
  ros_type_name: sensor_msgs/msg/CameraInfo
  direction: GZ_TO_ROS

- gz_topic_name: /drone/navsat
  gz_type_name: gz.msgs.NavSat
  ros_topic_name: position
  ros_type_name: sensor_msgs/msg/NavSatFix
  direction: GZ_TO_ROS

- gz_topic_name: /drone/imu
  gz_type_name: gz.msgs.IMU
  ros_topic_name: attitude
  ros_type_name: sensor_msgs/msg/Imu
  direction: GZ_TO_ROS
