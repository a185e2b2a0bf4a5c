"""Makes the models of mopt_ros: data, networks, training and export."""

import mopt_ros  # noqa: F401 (it turns usage reports off, before any library that sends them loads)
