"""PopXL's own exception."""


class UndefinedValue(Exception):
    """A property, such as a tensor's IPU, has no value yet."""
