"""Dressing any body: cloth that stands off the skin and folds, its colours, and accessories."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.accessories import bags, head_extent, headwear, skirts
from mmptrack.simulation.people.body import Body, Figure
from mmptrack.simulation.people.outfit import Outfit, hair_fabric, skin_fabric
from mmptrack.simulation.people.skeleton import Array
from mmptrack.simulation.shapes import solid
from mmptrack.simulation.world import Mesh, merge

_SKIN, _HAIR, _TOP, _TRIM, _BOTTOM, _SHOES = range(6)


def dress(rng: np.random.Generator, body: Body, outfit: Outfit) -> Figure:
    hair, bald = hair_fabric(rng), not body.feminine and rng.random() < 0.12
    fabrics = (skin_fabric(rng), hair, outfit.top, outfit.trim, outfit.bottom, outfit.shoes)
    corners = body.faces.T
    on_arm = body.weights[:, bones.ARM + bones.FOREARM + bones.HAND].sum(axis=1) > 0.5
    covering = _covering(body, outfit, on_arm, bald, top_hem=1.14 if rng.random() < 0.25 else rng.uniform(0.9, 1.04))

    ease_m = np.array([0, 0.003, outfit.top_ease_m, 0, outfit.bottom_ease_m, 0.008])[covering]
    # Cloth is gathered at the cuffs and the collar, and sleeves are slimmer than the rest.
    ease_m *= (1 - 0.3 * on_arm) * (1 - 0.6 * body.weights[:, [*bones.HAND, bones.NECK]].sum(axis=1))
    folds = np.sin(body.vertices @ rng.normal(0, 22, (3, 4)) + rng.uniform(0, 6, 4)).sum(axis=1)
    vertices = body.vertices + body.normals * (ease_m * (1 + 0.22 * folds))[:, None]
    _drape(vertices, body, (covering == _TOP) & ~on_arm, min(0.4 + 30 * outfit.top_ease_m, 1))

    of_faces = covering[corners].max(axis=0)
    centres = (body.vertices[corners].min(axis=0) + body.vertices[corners].max(axis=0)) / 2
    of_faces[(of_faces == _TOP) & _trimmed(body, outfit.pattern, centres, on_arm[corners[0]])] = _TRIM
    shade = 1 + 0.035 * folds[corners[0], None] * (of_faces != _SKIN)[:, None]
    colors = np.array([cloth.color for cloth in fabrics])[of_faces] * shade
    reflectivity = np.array([cloth.reflectivity for cloth in fabrics], np.float32)[of_faces]
    clothed = Mesh(vertices.astype(np.float32), body.faces, np.clip(colors, 0, 255).astype(np.uint8), reflectivity)

    extras = [*headwear(rng, body, outfit, hair, bald), *skirts(rng, body, outfit), *bags(rng, body, outfit)]
    mesh = merge([clothed, *(solid(*extra.surface, extra.fabric) for extra in extras)])
    weights = np.concatenate([body.weights, *(extra.weights for extra in extras)])
    return Figure(mesh, weights, body.joints, len(vertices), body.height_m)


def _covering(body: Body, outfit: Outfit, on_arm: NDArray[np.bool_], bald: bool, top_hem: float) -> NDArray[np.intp]:
    """What covers each vertex. The top ends at the share `top_hem` of the hips' height."""
    x, _, z = body.vertices.T
    shoulder, wrist, hip, ankle = body.joints[[bones.ARM[0], bones.HAND[0], bones.THIGH[0], bones.FOOT[0]], 2]
    (head_x, _, head_z), (head_rx, _, head_rz) = head_extent(body)
    on_head = (body.weights[:, [bones.NECK, bones.HEAD]].sum(axis=1) > 0.6) & (z > body.joints[bones.NECK, 2])
    above_hairline = (z - head_z) / head_rz > 0.65 * (x - head_x) / head_rx + 0.1
    cases = (
        (on_head & above_hairline & (not bald), _HAIR),
        (on_head, _SKIN),
        (on_arm & (shoulder - z > 0.95 * outfit.sleeves * (shoulder - wrist)), _SKIN),
        (on_arm | (z > hip * top_hem), _TOP),
        (z < ankle + 0.01, _SHOES),
        (hip - z <= outfit.trousers * (hip - ankle), _BOTTOM),
    )
    return np.select([where for where, _ in cases], [what for _, what in cases], _SKIN)


def _drape(vertices: Array, body: Body, on_trunk: NDArray[np.bool_], looseness: float) -> None:
    """A loose top hangs from the chest and the shoulder blades, and hides the waist."""
    chest_m = body.joints[bones.CHEST, 2]
    chest = vertices[on_trunk & (np.abs(vertices[:, 2] - chest_m) < 0.05 * body.height_m), :2]
    centre, radii = (chest.max(axis=0) + chest.min(axis=0)) / 2, np.ptp(chest, axis=0) / 2 * (0.98, 0.9)
    below = on_trunk & (vertices[:, 2] < chest_m)
    outward = vertices[below, :2] - centre
    reach = np.maximum(np.linalg.norm(outward / radii, axis=1, keepdims=True), 0.6)
    vertices[below, :2] += looseness * outward * np.maximum(1 / reach - 1, 0)


def _trimmed(body: Body, pattern: str, centres: Array, on_arm: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The triangles of the top that take its second colour."""
    x, y, z = (centres - body.joints[bones.CHEST]).T / body.height_m
    front = (x > 0) & ~on_arm
    return {
        "plain": np.zeros_like(on_arm),
        "stripes": np.floor(z / 0.045) % 2 == 0,
        "sleeves": on_arm,
        "open": front & (np.abs(y) < 0.035),
        "print": front & (np.abs(y) < 0.055) & (np.abs(z + 0.02) < 0.05),
    }[pattern]
