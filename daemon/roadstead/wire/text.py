"""Text that has not come through a decoder, and so may not be Unicode."""


def encodable(text: str) -> str:
    """With lone surrogates spelled out. Python makes them of a file name or a variable that is not UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
