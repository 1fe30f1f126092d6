"""What someone wears, drawn with everyday frequencies."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mmptrack.simulation.chance import pick
from mmptrack.simulation.shapes import Finish

Palette = Mapping[tuple[int, int, int], float]
"""BGR colours and how common each is."""

_BLACK, _NAVY, _CHARCOAL, _GREY, _WHITE = (24, 23, 23), (66, 38, 26), (60, 58, 57), (135, 133, 132), (226, 228, 228)
_DENIM, _PALE_DENIM, _KHAKI, _OLIVE, _BROWN = (
    (112, 76, 50),
    (170, 138, 110),
    (125, 160, 180),
    (52, 84, 76),
    (42, 62, 92),
)
# fmt: off
TOPS: Palette = {
    _BLACK: 20, _NAVY: 11, _CHARCOAL: 8, _GREY: 10, _WHITE: 12, _KHAKI: 5, _OLIVE: 4, _BROWN: 3, _DENIM: 3,
    (215, 180, 150): 5, (170, 90, 35): 4, (42, 38, 180): 5, (45, 30, 105): 3, (70, 130, 45): 3, (60, 195, 225): 2,
    (175, 155, 225): 3, (35, 115, 225): 2, (125, 60, 100): 2, (140, 135, 35): 2,
}
# fmt: on
_BOTTOMS: Palette = {_BLACK: 28, _NAVY: 16, _DENIM: 20, _PALE_DENIM: 8, _CHARCOAL: 9, _GREY: 6, _KHAKI: 8, _OLIVE: 3}
_SHOES: Palette = {_BLACK: 45, _WHITE: 25, _BROWN: 15, _GREY: 10, _NAVY: 5}
_HAIR: Palette = {(18, 17, 18): 45, (26, 34, 48): 27, (45, 72, 108): 12, (110, 165, 195): 8, (165, 165, 168): 8}
_SKIN: Palette = {(170, 190, 228): 3, (140, 170, 215): 4, (105, 140, 188): 3, (68, 96, 142): 2, (44, 58, 88): 1.5}


@dataclass(frozen=True)
class Outfit:
    """Lengths are shares of the limb or of the wearer's height, so an outfit fits anyone."""

    top: Finish
    trim: Finish
    bottom: Finish
    shoes: Finish
    pattern: str  # plain, stripes, sleeves, open (a jacket over a shirt) or print
    top_ease_m: float  # how far the cloth stands off the skin
    bottom_ease_m: float
    sleeves: float
    trousers: float
    skirt: str  # none, skirt, dress or coat
    hem: float  # of that skirt: the share of the leg that it covers
    hood: bool


def fabric(rng: np.random.Generator, palette: Palette = TOPS, absorbing: float = 0.15) -> Finish:
    """A shade from the palette. If it is dark, `absorbing` is the chance that it is dark in the infrared too."""
    color = np.clip(np.array(pick(rng, palette)) * rng.uniform(0.8, 1.2) * rng.normal(1, 0.04, 3), 5, 245)
    absorbs = color.max() < 70 and rng.random() < absorbing
    return Finish(tuple(color.astype(int)), max(rng.uniform(-0.08, 0.25), 0) if absorbs else rng.uniform(0.6, 1))


def hair_fabric(rng: np.random.Generator) -> Finish:
    hair = fabric(rng, _HAIR, absorbing=0.7)
    return Finish(hair.color, max(0.8 * hair.reflectivity - 0.05, 0))


def skin_fabric(rng: np.random.Generator) -> Finish:
    return fabric(rng, _SKIN, absorbing=0)


def choose_outfit(rng: np.random.Generator, feminine: bool) -> Outfit:
    skirts = 1.0 if feminine else 0.06
    skirt = pick(rng, {"none": 7, "coat": 1.3, "skirt": 1.5 * skirts, "dress": 1.5 * skirts})
    warm = skirt == "coat" or rng.random() < 0.4
    return Outfit(
        top=fabric(rng, absorbing=0.22 if warm else 0.08),
        trim=fabric(rng),
        bottom=fabric(rng, _BOTTOMS, absorbing=0.3),
        shoes=fabric(rng, _SHOES, absorbing=0.5),
        pattern=pick(rng, {"plain": 11, "stripes": 2, "sleeves": 1, "open": 7 if warm else 1, "print": 2}),
        top_ease_m=rng.triangular(0.015, 0.025, 0.065) if warm else rng.uniform(0.005, 0.025),
        bottom_ease_m=rng.uniform(0.004, 0.035) if skirt in ("none", "coat") else 0.002,
        sleeves=1.0 if warm else pick(rng, {1.0: 4, 0.7: 1, 0.35: 4, 0.0: 0.5}),
        trousers=pick(rng, {1.0: 1, 0.3: 1} if skirt in ("skirt", "dress") else {1.0: 9, 0.8: 0.5, 0.45: 1}),
        skirt=skirt,
        hem=rng.uniform(0.2, 0.65) if skirt == "coat" else rng.uniform(0.35, 0.95),
        hood=warm and rng.random() < 0.4,
    )
