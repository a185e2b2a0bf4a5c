"""Finds what a drone's operator points at on a satellite map."""

from pkgutil import extend_path

# In a checkout this folder would hide the generated `mopt_ros.msg`.
__path__ = extend_path(__path__, __name__)
