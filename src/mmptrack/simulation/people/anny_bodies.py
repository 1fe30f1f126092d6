"""Bodies from the anny model, decimated and moved onto our skeleton. Needs the `train` extra."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.transform import Rotation

from mmptrack.errors import import_extra
from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.bodies import draw_heights_m
from mmptrack.simulation.people.skeleton import Array, Pose, skin

_LIMB_NAMES = ("Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot")
_NAMES = ("Hips", "LowerBack", "Spine", "Spine1", "Neck", "Head")
_NAMES_OF_BONES = (*_NAMES, *(side + name for side in ("Left", "Right") for name in _LIMB_NAMES))
_OURS_FROM_ANNY = Rotation.from_euler("z", 90, degrees=True).as_matrix()
_VERTICES = 1400


@dataclass(frozen=True)
class Armature:
    """Anny's `cmu_mb` rig, which has more bones than ours and rests with its arms and legs apart."""

    parents: list[int]
    kept: list[int]  # the rig's bone for each of ours
    joints: Array  # (BONES, 3): of the default body, in our axes

    def retarget(self, rotation_vectors: Array) -> Array:
        """Frames (F, 31, 3) in the rig's `local-ref` form, as world rotations (F, BONES, 3, 3) of our bones."""
        world = Rotation.from_rotvec(rotation_vectors.reshape(-1, 3).astype(float)).as_matrix()
        world = world.reshape(len(rotation_vectors), -1, 3, 3)
        for bone, parent in enumerate(self.parents[1:], 1):
            world[:, bone] = world[:, parent] @ world[:, bone]
        return _OURS_FROM_ANNY @ world[:, self.kept] @ _OURS_FROM_ANNY.T @ _straightening(self.joints).mT


def pose_from_rotations(world: Array) -> Pose:
    """From world rotations (..., BONES, 3, 3)."""
    local = world.copy()
    local[..., 1:, :, :] = world[..., bones.PARENTS[1:], :, :].mT @ world[..., 1:, :, :]
    return Rotation.from_matrix(local.reshape(-1, 3, 3)).as_rotvec().reshape(world.shape[:-1])


def sample_bodies(rng: np.random.Generator, adults: int, children: int) -> tuple[dict[str, NDArray], Armature]:
    """The bank's arrays for so many bodies, which share triangles and weights, and the rig."""
    anny, torch = import_extra("anny", "train"), import_extra("torch", "train")
    model = anny.Anny(rig="cmu_mb", skinning_method="lbs").to(dtype=torch.float32)
    kept = [model.bone_labels.index(name) for name in _NAMES_OF_BONES]

    def at_rest(traits: dict[str, float]) -> tuple[Array, Array]:
        with torch.no_grad():
            rest = model(phenotype_kwargs={name: float(value) for name, value in traits.items()})
        vertices, joints = rest["rest_vertices"][0].numpy(), rest["rest_bone_heads"][0, kept].numpy()
        return vertices @ _OURS_FROM_ANNY.T, joints @ _OURS_FROM_ANNY.T

    vertices, joints = at_rest({})
    rig = Armature(list(model.bone_parents), kept, joints)
    owners: list[int] = []
    for bone, parent in enumerate(rig.parents):
        owners.append(kept.index(bone) if bone in kept else owners[parent])
    shares = np.eye(bones.BONES)[owners][model.vertex_bone_indices.numpy()]
    weights = np.einsum("vk,vkb->vb", model.vertex_bone_weights.numpy(), shares)
    detail = 1 + 0.9 * weights[:, bones.HAND].sum(axis=1) + 0.15 * weights[:, bones.HEAD]
    chosen, faces = _decimate(vertices, model.faces.numpy(), detail)

    feminine = rng.random(adults + children) < 0.5
    heights_m = draw_heights_m(rng, feminine, children)
    shapes = []
    for index, height_m in enumerate(heights_m):
        vertices, joints = at_rest(_traits(rng, feminine[index], height_m, child=index >= adults))
        shapes.append(_stood_up(vertices[chosen], weights[chosen], joints, height_m))
    arrays = {
        "vertices": np.array([vertices for vertices, _ in shapes], np.float16),
        "joints": np.array([joints for _, joints in shapes], np.float32),
        "faces": faces,
        "weights": weights[chosen].astype(np.float32),
        "feminine": feminine,
    }
    return arrays, rig


def _traits(rng: np.random.Generator, feminine: bool, height_m: float, child: bool) -> dict[str, float]:
    return {
        "gender": abs(feminine - rng.uniform(0, 0.2)),
        "age": float(np.interp(height_m, (0.95, 1.42), (0.15, 0.42))) if child else rng.uniform(0.55, 1),
        "muscle": rng.beta(2, 2.5),
        "weight": rng.beta(1.5, 1.1),
        "height": np.clip(rng.normal(0.42 if child else 0.36 + 0.7 * (height_m - 1.7), 0.12), 0, 1),
        "proportions": rng.random(),
    }


def _stood_up(vertices: Array, weights: Array, joints: Array, height_m: float) -> tuple[Array, Array]:
    """In our rest pose, on the origin, and this tall."""
    shoulder, wrist = joints[[bones.ARM[0], bones.HAND[0]]]
    hips_m = vertices[weights[:, [bones.PELVIS, bones.WAIST]].sum(axis=1) > 0.3, 1].max()
    # Arms hang further out beside wide hips, so that the same poses do not bury the hands.
    splay = max((hips_m - shoulder[1]) / np.linalg.norm(wrist - shoulder), 0)
    vertices, joints = skin(vertices, weights, joints, pose_from_rotations(_straightening(joints, splay)))
    origin = np.array([joints[bones.PELVIS, 0], 0, vertices[:, 2].min()])
    scale = height_m / np.ptp(vertices[:, 2])
    return (vertices - origin) * scale, (joints - origin) * scale


def _straightening(joints: Array, splay: float = 0.0) -> Array:
    """World rotations (BONES, 3, 3) that take anny's rest pose to ours."""
    rotations = np.tile(np.eye(3), (bones.BONES, 1, 1))
    for side, sign in enumerate((1, -1)):
        arm = [pair[side] for pair in (bones.ARM, bones.FOREARM, bones.HAND)]
        leg = [pair[side] for pair in (bones.THIGH, bones.SHIN, bones.FOOT)]
        upper, fore = np.diff(joints[arm], axis=0)
        for bone, along in zip(arm, (upper, fore, fore), strict=True):
            target, source = [(0, sign * splay, -1), (0, -1, 0)], [along, np.cross(upper, fore)]
            rotations[bone] = Rotation.align_vectors(target, source, weights=(np.inf, 1))[0].as_matrix()
        for bone, along in zip(leg, np.diff(joints[leg], axis=0), strict=False):
            rotations[bone] = Rotation.align_vectors((0, 0, -1), along)[0].as_matrix()
    return rotations


def _decimate(vertices: Array, faces: NDArray[np.intp], detail: Array) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Vertices spread evenly over the skin, closer where `detail` is high, and the triangles between them.

    Even triangles bend and take colours better than the long ones that error-driven decimation leaves.
    """
    a, b = np.unique(np.stack([faces.ravel(), np.roll(faces, 1, axis=1).ravel()]), axis=1)
    graph = sparse.csr_array((np.linalg.norm(vertices[a] - vertices[b], axis=1) * detail[a], (a, b)))
    parts = connected_components(graph)[1]
    on_skin = parts == np.bincount(parts).argmax()
    distances, cells, chosen = np.where(on_skin, np.inf, 0), np.zeros(len(vertices), np.int32), []
    for cell in range(_VERTICES):
        chosen.append(distances.argmax())
        from_new = dijkstra(graph, indices=chosen[-1], limit=distances.max())
        cells[from_new < distances] = cell
        distances = np.minimum(distances, from_new)
    corners = cells[faces]
    return np.array(chosen), corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
