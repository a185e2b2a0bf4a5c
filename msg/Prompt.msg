# What the operator points at: any mix of words, a box and a point.
# Pixels are those of the published image, counted from its top-left corner.

string id                      # Comes back in the answer. Empty: the agent gives one.
builtin_interfaces/Time stamp  # The stamp of the frame that is meant. Zero: the newest frame.
string text
float64[] box                  # Empty, or x0, y0, x1, y1.
float64[] point                # Empty, or x, y.
