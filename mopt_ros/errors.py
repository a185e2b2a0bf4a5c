"""Errors whose message is one line that a user can act on."""


class MoptError(Exception):
    """Base of every error that is reported as a message and not as a traceback."""


class InputError(MoptError):
    """A prompt, image, table or setting cannot be used."""


class MapError(MoptError):
    """A map or DEM cannot be read."""


class BundleError(MoptError):
    """The model bundle is missing, damaged or of another format."""


class EngineError(MoptError):
    """A back end cannot build or run a graph."""
