"""An uploaded recipe is only a claim of how its environment was built.

The library keeps it without its interpreter, folders and class, and worker/allowed.py compares
it with the operator's list. Nothing in it is imported or called.
"""

from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from rollreel import limits
from rollreel.errors import InputError


class Setup(BaseModel):
    """What decides which code runs, and with what arguments."""

    env: str | None = None
    factory: str | None = None
    args: dict[str, Any] = {}
    wrappers: list[dict[str, dict[str, Any]]] = []
    initial_state: Any = None


class Filming(BaseModel):
    fps: Annotated[float, Field(gt=0, le=10**9)]
    stride: Annotated[int, Field(ge=1, le=limits.MAX_STEPS)] = 1
    size: Annotated[int | None, Field(ge=1, le=limits.MAX_FRAME_SIDE)] = None


class Claim(BaseModel):
    setup: Setup
    lens: Filming
    is_capped: bool = False


def as_claim(recipe: dict[str, Any]) -> dict[str, Any]:
    """From a recipe as recording/recipes.py writes it."""
    made = {"env": recipe.get("env"), "args": recipe.get("given", {}), "is_capped": True}
    setup = recipe.get("blueprint", made)
    is_capped = isinstance(setup, dict) and setup.get("is_capped") is True
    try:
        fields = {"setup": setup, "lens": recipe.get("lens"), "is_capped": is_capped}
        return Claim.model_validate(fields).model_dump()
    except ValidationError:
        raise InputError("Its recipe cannot be read.") from None
