# For AirSim's ROS 2 wrapper with airsim/settings.json. See docs/airsim.md.
/**:
  ros__parameters:
    source: airsim
    vehicle: drone
    camera: camera
    mount: "0,-90,0"  # the camera's Yaw, Pitch and Roll in settings.json
    swap_red_blue: false  # true if red things look blue in the overlay
