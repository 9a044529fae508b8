"""The error that users are meant to read."""


class AstadError(ValueError):
    """Something the user can put right. The message names the input and the remedy."""
