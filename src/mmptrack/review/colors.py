"""One colour for each id, on the page and in videos."""

import colorsys

_FIRST = "ff6b6b 4dabf7 ffd43b 51cf66 da77f2 ff922b 3bd9db f9a8d4 b6e84f 9c8cff d8b48a 8fd3ff"
_GOLDEN_TURN = 0.381966


def color_of(id: int) -> str:
    """As #rrggbb. All are light enough to carry black text."""
    if 1 <= id <= len(_FIRST.split()):
        return "#" + _FIRST.split()[id - 1]
    rgb = colorsys.hls_to_rgb(id * _GOLDEN_TURN % 1, (0.6, 0.7, 0.78)[id % 3], 0.85)
    return "#" + bytes(round(255 * value) for value in rgb).hex()


def bgr_of(id: int) -> tuple[int, ...]:
    return tuple(bytes.fromhex(color_of(id)[1:])[::-1])
