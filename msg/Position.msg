# A place on WGS 84 and how far to trust it. Unknown values are NaN.

float64 latitude
float64 longitude
float64 radius95_m        # Includes the map's own error.
float64[3] covariance_m2  # East-east, east-north, north-north.
float64 altitude_m        # Of the ground under an object, or of the camera. It needs a DEM.
string altitude_datum     # "sea_level" or "ellipsoid", as the DEM's; empty without an altitude.
