"""Makes sure that the bundle of the shipped weights exists, as `make setup` needs."""

import sys

from mopt_ros.engines.cache import find_bundle
from mopt_ros.errors import MoptError

if __name__ == "__main__":
    try:
        print(f"Model bundle: {find_bundle().directory}")
    except MoptError as error:
        sys.exit(str(error))
