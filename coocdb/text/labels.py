"""Words as labels, where there is only so much room."""


def elided(word: str, longest: int) -> str:
    """Without its middle if it is too long: variants of a keyword mostly differ at the end."""
    if len(word) <= longest:
        return word
    end = longest // 3
    return f"{word[: longest - end - 1]}…{word[len(word) - end :]}"
