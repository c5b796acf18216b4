"""How deeply arguments and answers may nest. Whatever walks them later can then recurse."""

from typing import Any

MAX_DEPTH = 32
TOO_DEEP = f"nested more than {MAX_DEPTH} deep"
_HOLDERS = (dict, list, tuple)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        holders = [held for held in level if isinstance(held, _HOLDERS)]
        if not holders:
            return False
        level = [
            item for held in holders for item in (held.values() if isinstance(held, dict) else held)
        ]
    return True
