"""The one exception that users are meant to see."""


class EqyoloError(Exception):
    """Bad input or a refused request. The message is one line that names the cause and, where it can, the fix."""
