"""What all nodes share: the process's life cycle, QoS profiles and message conversions."""

NAMESPACE = "/mopt"
REFUSED = 2
"""The exit status of a node that cannot start with its settings. Restarting it would not help."""
