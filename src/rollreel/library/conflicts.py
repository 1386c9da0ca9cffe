"""What the later of two writers is told, so that the earlier one's work stays."""

from rollreel.errors import RollreelError


class ConflictError(RollreelError):
    """Somebody else changed the same thing first."""
