# For PX4 over uXRCE-DDS. Copy it, and give it as params:=FILE. See docs/autopilots.md.
/**:
  ros__parameters:
    source: px4
    prefix: /fmu  # for a second aircraft, such as /px4_1/fmu
    # Empty for a camera on a MAVLink gimbal. For one that is fixed to the body, its
    # yaw,pitch,roll in degrees: "0,-90,0" looks straight down, "0,-45,0" ahead and down.
    mount: ""
    # 95% bounds, only if you have measured them: the agent then weighs telemetry against the map.
    position_accuracy_m: 0.0
    height_accuracy_m: 0.0
    yaw_accuracy_deg: 0.0
    tilt_accuracy_deg: 0.0
