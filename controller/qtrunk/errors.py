"""The root of the failures that users can cause and mend."""


class QtrunkError(Exception):
    """An expected failure. Its message names the cause and is shown to the user as it stands."""
