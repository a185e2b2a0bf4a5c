# What the operator points at: any mix of words, a box and a point.
# Pixels count from the picture's top-left corner.

string id                      # Comes back in the answer. Empty: the agent gives one.
                               # The id of an object that is being followed replaces that object.
builtin_interfaces/Time stamp  # The stamp of the frame that is meant. Zero: the newest frame.
string text
float64[] box                  # Empty, or x0, y0, x1, y1.
float64[] point                # Empty, or x, y.
float64[] shown_size           # Empty, or the width and height at which the picture was shown,
                               # when box and point are not in the published image's pixels.
