# An object that the words may mean.

float64[4] frame_box  # x0, y0, x1, y1 in pixels.
float64 score         # The probability that they do.
