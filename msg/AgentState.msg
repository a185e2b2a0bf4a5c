# All that a viewer needs, twice a second, so that one that joins late has missed nothing.

std_msgs/Header header
bool simulated
ObjectFix[] objects     # The latest fix of each object that is followed or lost, oldest first.
Position camera         # By the map match if `camera_matched`, else by telemetry; NaN if unknown.
bool camera_matched
float64 heading_deg     # Of the picture's top, clockwise from north; NaN if unknown.
LatLon[] footprint      # The ground in view; empty if unknown.
string[] problems       # What is missing, stale or slow, in plain words; empty when all is well.
