rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 3013492360
  files:
  - duration:
      nanoseconds: 3013492360
    message_count: 240
    path: mavros_flight.mcap
    starting_time:
      nanoseconds_since_epoch: 1799175318316433991
  message_count: 240
  relative_file_paths:
  - mavros_flight.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1799175318316433991
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 60
    topic_metadata:
      name: /mavros/imu/data
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: 
        RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 60
    topic_metadata:
      name: /mavros/local_position/odom
      offered_qos_profiles: []
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 60
    topic_metadata:
      name: /mavros/global_position/global
      offered_qos_profiles: []
      serialization_format: cdr
      type: sensor_msgs/msg/NavSatFix
      type_description_hash: 
        RIHS01_62223ab3fe210a15976021da7afddc9e200dc9ec75231c1b6a557fc598a65404
  - message_count: 60
    topic_metadata:
      name: /mavros/gimbal_control/device/attitude_status
      offered_qos_profiles: []
      serialization_format: cdr
      type: mavros_msgs/msg/GimbalDeviceAttitudeStatus
      type_description_hash: 
        RIHS01_9d9469b2a70c1003f972b22948b613abe66d0dbbc83d24d9fadd5b47a28b7cef
  version: 9
