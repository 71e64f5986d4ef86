"""The errors that users see: each names its cause and the fix."""


class VrdDepthError(Exception):
    """The base of every error that this package raises on purpose."""


class InputError(VrdDepthError):
    """A frame, detection, parameter or file that cannot be used."""


class ModelError(VrdDepthError):
    """A model bundle that is missing, damaged or of another format."""


class OutputError(VrdDepthError):
    """A file or folder that cannot be written, or that must not be replaced."""
