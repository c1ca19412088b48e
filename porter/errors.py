"""The one error that users see."""


class PorterError(Exception):
    """Bad usage or bad input. The message gives the cause and the command that fixes it."""
