"""What a policy may answer in place of a bare action."""

from typing import Any


class Decision:
    """An action with signals that explain it: `Decision(action, value=v, probs=p)`."""

    def __init__(self, action: Any, /, **signals: Any) -> None:
        self.action = action
        self.signals = signals
