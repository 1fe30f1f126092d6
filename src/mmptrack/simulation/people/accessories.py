"""What stands off the body: hair, hats, hoods, skirts, coat tails and bags. Each is fitted to its wearer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mmptrack.simulation.chance import pick
from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.body import Body
from mmptrack.simulation.people.loft import Surface, ellipsoid, loft
from mmptrack.simulation.people.outfit import Outfit, fabric
from mmptrack.simulation.people.skeleton import Array
from mmptrack.simulation.shapes import Finish


@dataclass(frozen=True)
class Accessory:
    surface: Surface
    weights: Array  # (V, BONES)
    fabric: Finish


def head_extent(body: Body) -> tuple[Array, Array]:
    """The centre and the radii of the head."""
    head = body.vertices[body.weights[:, bones.HEAD] > 0.6]
    low, high = head.min(axis=0), head.max(axis=0)
    return (low + high) / 2, (high - low) / 2


def headwear(rng: np.random.Generator, body: Body, outfit: Outfit, hair: Finish, bald: bool) -> Iterator[Accessory]:
    centre, radii = head_extent(body)
    (x, _, z), (rx, ry, rz) = centre, radii
    long = 1.0 if body.feminine else 0.06
    style = "none" if bald else pick(rng, {"short": 2, "full": 0.5, "long": 5 * long, "bun": long, "tail": 2 * long})
    if style != "none":
        volume = rng.uniform(0.025, 0.06) if style == "full" else rng.uniform(0.004, 0.02)
        shell = ellipsoid((x - 0.02 - volume / 2, 0, z + 0.25 * rz), np.array([0.92 * rx, ry, 0.75 * rz]) + volume, 0.2)
        yield _rigid(shell, bones.HEAD, hair)
    if style == "long":
        end_m, wide = z - rng.uniform(1, 3.6) * rz, ry + rng.uniform(0.012, 0.045)
        back_m = min(_section(body, end_m)[0], x - 0.8 * rx) - outfit.top_ease_m
        rings = [
            (back_m, 0, end_m, 0.015, 0.8 * wide),
            ((back_m + x - 0.3 * rx) / 2, 0, (end_m + z) / 2, 0.65 * rx, 1.1 * wide),
            (x - 0.35 * rx, 0, z, 0.85 * rx, wide),
            (x - 0.25 * rx, 0, z + 0.7 * rz, 0.7 * rx, 0.8 * ry),
        ]
        curtain = _rigid(loft(rings), bones.HEAD, hair)
        on_back = np.clip((z - rz / 2 - curtain.surface[0][:, 2]) / (1.5 * rz), 0, 1)
        curtain.weights[:, bones.HEAD], curtain.weights[:, bones.CHEST] = 1 - on_back, on_back
        yield curtain
    elif style == "bun":
        yield _rigid(ellipsoid((x - rx, 0, z + rng.uniform(0, 0.9) * rz), (0.048, 0.048, 0.045)), bones.HEAD, hair)
    elif style == "tail":
        yield _rigid(ellipsoid((x - rx - 0.03, 0, z - 0.06), (0.032, 0.035, rng.uniform(0.08, 0.16))), bones.HEAD, hair)

    hat = (
        "none"
        if style == "full"
        else pick(rng, {"none": 40, "cap": 3, "beanie": 2, "brim": 1, "scarf": 1, "hood": 9 * outfit.hood})
    )
    cloth = outfit.top if hat == "hood" else fabric(rng)
    if hat in ("hood", "scarf"):
        ease = 0.04 if hat == "hood" else 0.02
        yield _rigid(ellipsoid((x - ease - 0.005, 0, z - 0.01), radii + ease, 0.3), bones.HEAD, cloth)
    elif hat != "none":
        crown = (rx + 0.02, ry + 0.025, (0.75 if hat == "beanie" else 0.58) * rz)
        yield _rigid(ellipsoid((x - 0.012, 0, z + 0.62 * rz), crown, 0.3), bones.HEAD, cloth)
    if hat == "cap":
        yield _rigid(ellipsoid((x + rx, 0, z + 0.4 * rz), (0.085, ry, 0.01)), bones.HEAD, cloth)
    elif hat == "brim":
        brim = rng.uniform(0.05, 0.11)
        yield _rigid(ellipsoid((x, 0, z + 0.45 * rz), (rx + brim, ry + brim, 0.012)), bones.HEAD, cloth)
    if outfit.hood and hat != "hood":
        nape = body.joints[bones.NECK] - (0.08, 0, 0.01)
        yield _rigid(ellipsoid(nape, (0.085, 0.125, 0.07)), bones.CHEST, outfit.top)


def skirts(rng: np.random.Generator, body: Body, outfit: Outfit) -> Iterator[Accessory]:
    """A skirt, the lower half of a dress or a coat's tails, which follow both thighs."""
    if outfit.skirt == "none":
        return
    hip_m, knee_m = body.joints[[bones.THIGH[0], bones.SHIN[0]], 2]
    back, front, wide = _section(body, hip_m)
    ease = 0.015 + (outfit.top_ease_m if outfit.skirt == "coat" else 0)
    x, rx, ry, flare = (front + back) / 2, (front - back) / 2 + ease, wide + ease, rng.uniform(0.03, 0.14)
    rings = [
        (x, 0, hip_m * (1 - down), rx + flare * down**0.7, ry + flare * down**0.7)
        for down in np.linspace(outfit.hem, 0, 5)
    ]
    vertices, faces = loft([*rings, (x + 0.01, 0, 1.17 * hip_m, 0.82 * rx, 0.8 * ry)], 14, 0.15)
    below = np.clip((hip_m - vertices[:, 2]) / (hip_m - knee_m), 0, 2)
    vertices[:, :2] += below[:, None] * rng.normal(0, 0.007, (len(vertices), 2))
    on_legs, on_shins = np.minimum(3 * below, 1), np.clip(2 * (below - 1), 0, 0.9)
    left = np.clip(0.5 + vertices[:, 1] / (1.6 * ry), 0, 1)
    sides = np.stack([left, 1 - left], axis=1)
    weights = np.zeros((len(vertices), bones.BONES), np.float32)
    weights[:, bones.PELVIS] = 1 - on_legs
    weights[:, bones.THIGH] = sides * (on_legs - on_shins)[:, None]
    weights[:, bones.SHIN] = sides * on_shins[:, None]
    yield Accessory((vertices, faces), weights, outfit.bottom if outfit.skirt == "skirt" else outfit.top)


def bags(rng: np.random.Generator, body: Body, outfit: Outfit) -> Iterator[Accessory]:
    kind = pick(rng, {"none": 7, "backpack": 1.6, "shoulder": 2 if body.feminine else 0.7})
    size = body.height_m / 1.75 * rng.uniform(0.8, 1.2)
    if kind == "backpack":
        z, deep = body.joints[bones.RIBS, 2] + 0.05, size * rng.uniform(0.06, 0.11)
        centre = (_section(body, z)[0] - outfit.top_ease_m - 0.85 * deep, 0, z)
        yield _rigid(ellipsoid(centre, (deep, 0.155 * size, 0.22 * size), 0.5), bones.RIBS, fabric(rng, absorbing=0.3))
    elif kind == "shoulder":
        z = body.joints[bones.PELVIS, 2] + rng.uniform(-0.03, 0.15)
        centre = (-0.06, rng.choice((-1, 1)) * (_section(body, z)[2] + outfit.top_ease_m + 0.045), z)
        yield _rigid(ellipsoid(centre, size * np.array([0.16, 0.06, 0.13]), 0.6), bones.WAIST, fabric(rng))


def _section(body: Body, z_m: float) -> tuple[float, float, float]:
    """The back, the front and the half width of the body at a height, arms aside."""
    near = np.abs(body.vertices[:, 2] - z_m) < 0.04 * body.height_m
    ring = body.vertices[near][body.weights[near][:, bones.ARMS].sum(axis=1) < 0.5]
    return ring[:, 0].min(), ring[:, 0].max(), np.abs(ring[:, 1]).max()


def _rigid(surface: Surface, bone: int, cloth: Finish) -> Accessory:
    weights = np.zeros((len(surface[0]), bones.BONES), np.float32)
    weights[:, bone] = 1
    return Accessory(surface, weights, cloth)
