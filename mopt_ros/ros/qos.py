"""The QoS profiles of the agent's topics."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# A best-effort subscriber hears both kinds of publisher; a reliable one would miss most drivers.
IMAGES = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
TELEMETRY = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)

# Deep enough for a burst of prompts, and kept for a viewer that starts late.
PROMPTS = QoSProfile(depth=256)
ANSWERS = QoSProfile(depth=256, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LATEST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PREVIEW = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# Some seconds of every object's fixes, so that a flood of them does not push out a first answer.
FIXES = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
