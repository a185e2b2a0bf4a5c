"""Makes the models of mopt_ros: data, networks, training and export."""
