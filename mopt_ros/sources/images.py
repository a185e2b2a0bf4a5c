"""Image messages to RGB arrays.

Not through cv_bridge, which crashes under NumPy 2, misreads padded rows and has no NV12.
"""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from mopt_ros.core.arrays import Image
from mopt_ros.core.image_codec import decompress
from mopt_ros.errors import InputError

# Bytes a pixel, and the conversion to RGB. OpenCV names a Bayer pattern by its second row.
_ENCODINGS: dict[str, tuple[int, int | None]] = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "8uc3": (3, cv2.COLOR_BGR2RGB),  # what cv_bridge calls an OpenCV picture with no label
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "nv12": (1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1, cv2.COLOR_YUV2RGB_NV21),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
}


def decode_image(message: Any) -> Image:
    """An Image's or CompressedImage's pixels in RGB order; InputError if it holds no picture."""
    if len(message.data) == 0:
        raise InputError("the image is empty")
    if not hasattr(message, "encoding"):
        # CameraInfo describes the pixels as they are stored, whatever an orientation tag says.
        return decompress(bytes(message.data), f"the compressed image ('{message.format}')")
    try:
        return _decode_raw(message)
    except cv2.error as error:
        raise InputError(f"the image cannot be decoded: {error.err}") from error


def _decode_raw(message: Any) -> Image:
    encoding = message.encoding.lower()
    if encoding not in _ENCODINGS:
        raise InputError(
            f"the image's encoding '{message.encoding}' is not one of {', '.join(_ENCODINGS)}"
        )
    channels, conversion = _ENCODINGS[encoding]
    # In NV12 and NV21 a plane of colour, half as high, follows the plane of brightness.
    rows = message.height * 3 // 2 if encoding.startswith("nv") else message.height
    if message.step < message.width * channels or len(message.data) < rows * message.step:
        raise InputError(
            f"the image is truncated: {len(message.data)} bytes in rows of {message.step} cannot "
            f"hold {message.width}x{message.height} pixels of {encoding}"
        )
    shape, strides = (rows, message.width, channels), (message.step, channels, 1)
    view: Image = np.ndarray(shape, np.uint8, message.data, strides=strides)
    return np.ascontiguousarray(view) if conversion is None else cv2.cvtColor(view, conversion)
