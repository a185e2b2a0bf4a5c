"""Names for the array types in signatures."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
"""Any NumPy array; the docstring that uses it gives shape and unit."""

Image = NDArray[Any]
"""(height, width, 3) uint8 in RGB order."""

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1 in pixels from the top-left corner of the picture."""
