"""One exception for each failing `ipu_status`."""


class Error(Exception):
    """Whatever the emulator refuses, or fails at."""


class InvalidError(Error, ValueError):
    """Bad usage or bad input."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but not something that ipuemu runs."""


class DoesNotFitError(Error):
    """A tile's memory overflows."""


class FaultError(Error, RuntimeError):
    """Something failed while running."""
