# A place on WGS 84 and how far to trust it. Unknown values are NaN.

float64 latitude
float64 longitude
float64 radius95_m        # Includes the map's own error.
float64[3] covariance_m2  # East-east, east-north, north-north.
float64 altitude_m        # In the datum of the DEM, which is usually not the ellipsoid.
