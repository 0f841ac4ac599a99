"""Tells what SQL does, whatever its layout, its case, its comments and its strings."""

import functools
import re
from enum import Enum

QUOTED = r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*\""""
QUOTED_OR_COMMENT = re.compile(rf"({QUOTED})|--[^\n]*|/\*.*?\*/", re.DOTALL)


class Effect(Enum):
    """Each value is the pattern of a statement that has the effect."""

    BEGIN = r"^\s*(BEGIN|START\s+TRANSACTION)\b"
    COMMIT = r"^\s*(COMMIT|END)\b"
    ROLLBACK = r"^\s*(ROLLBACK|ABORT)\b(?!.*\bTO\b)"
    # Anywhere, since a WITH may hold it. An UPDATE without a SET is a lock.
    WRITE = r"\b((INSERT|MERGE)\s+INTO|DELETE\s+FROM|UPDATE(\s+[\w.]+){1,4}\s+SET)\b"


def without_comments(sql: str) -> str:
    return QUOTED_OR_COMMENT.sub(lambda found: found[1] or " ", sql)


@functools.lru_cache(maxsize=4096)
def effects_of(sql: str) -> tuple[Effect, ...]:
    """In order, for those of its statements that have one."""
    bare = QUOTED_OR_COMMENT.sub(lambda found: "quoted" if found[1] else " ", sql)
    return tuple(
        effect
        for statement in bare.split(";")
        for effect in Effect
        if re.search(effect.value, statement, re.IGNORECASE | re.DOTALL)
    )
