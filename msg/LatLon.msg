# Degrees on WGS 84.

float64 latitude
float64 longitude
