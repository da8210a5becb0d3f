"""When two spellings mean the same thing."""

import unicodedata


def level_key(label: str) -> str:
    """Equal for levels that differ only in case, spacing, a last full stop, letter width or Unicode normal form."""
    return "".join(name_key(unicodedata.normalize("NFKC", label)).split()).removesuffix(".")


def name_key(name: str) -> str:
    """Equal for column names that differ only in case, surrounding space or Unicode normal form."""
    if name.isascii():
        return name.lower().strip()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold()).strip()
