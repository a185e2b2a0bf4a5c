"""Writes the demo town's map to the GeoTIFF that the one argument names."""

import sys

from mopt_ros.sim.town import demo_town, write_map

if __name__ == "__main__":
    write_map(demo_town(), sys.argv[1])
