"""Writes bags from rclpy's own messages, as `ros2 bag record` would."""

from rclpy.serialization import serialize_message
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

TYPES = get_typestore(Stores.ROS2_JAZZY)


def write_bag(folder, records, storage="mcap", compression="none", types=TYPES):
    """`records` are topic, arrival in seconds, and a message of rclpy or of `types`."""
    plugin = StoragePlugin.MCAP if storage == "mcap" else StoragePlugin.SQLITE3
    writer = Writer(folder, version=9, storage_plugin=plugin)
    writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, arrival_s, message in records:
            if kind := getattr(message, "__msgtype__", None):
                data = types.serialize_cdr(message, kind)
            else:
                kind = f"{type(message).__module__.split('.')[0]}/msg/{type(message).__name__}"
                data = serialize_message(message)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=types)
            writer.write(connections[topic], round(arrival_s * 1e9), data)
    return folder
