"""Name normalization and count formatting."""

import unicodedata


def normalize_name(name: str) -> str:
    """Return `name` in Unicode NFC, with whitespace collapsed and without control or zero-width characters."""
    collapsed = " ".join(unicodedata.normalize("NFC", name).split())
    return "".join(
        char for char in collapsed if unicodedata.category(char) != "Cc" and char not in "\u200b\ufeff"
    ).strip()


def get_name_key(name: str) -> str:
    """Return the comparison key of `name`: equal for `Merlot`, `merlot` and `Merlot `, different for `001` and `1`."""
    return normalize_name(name).casefold()


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`: `1 leaf`, `2,000 leaves`."""
    plural = {"leaf": "leaves", "class": "classes"}.get(noun, f"{noun}s")
    return f"{count:,} {noun if count == 1 else plural}"
