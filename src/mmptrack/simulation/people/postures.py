"""Postures and a gait made from joint angles, drawn at random within what people do. Angles here are degrees."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from mmptrack.simulation.chance import pick
from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.body import Figure
from mmptrack.simulation.people.skeleton import Array, Pose

Limb = tuple[float, float, float, float]
"""Swing forwards, swing outwards, twist outwards, and the bend of the elbow or knee."""

HANGING: Limb = (0, 8, -10, 12)
_STRAIGHT: Limb = (0, 2, 5, 3)
ARM_HOLDS: dict[str, tuple[Limb, Limb]] = {
    "hanging": (HANGING, HANGING),
    "pockets": ((-15, 16, -45, 45), (-15, 16, -45, 45)),
    "folded": ((22, 10, -72, 100), (28, 10, -72, 105)),
    "behind": ((-28, 10, -85, 55), (-28, 10, -85, 55)),
    "akimbo": ((-20, 42, -85, 90), (-20, 42, -85, 90)),
    "reading": ((12, 6, -28, 95), (12, 6, -28, 95)),
    "phoning": (HANGING, (35, 18, -15, 148)),
    "explaining": ((8, 12, 5, 70), (20, 14, 10, 90)),
    "handshake": (HANGING, (32, 0, -22, 45)),
    "hands on head": ((135, 45, -55, 115), (135, 45, -55, 115)),
    "hugging": ((68, 28, -70, 65), (48, 28, -70, 65)),
    "arm round": (HANGING, (-22, 72, 0, 25)),
    "cart": ((22, 8, -5, 58), (22, 8, -5, 58)),
    "box": ((12, 10, 0, 72), (12, 10, 0, 72)),
    "basket": (HANGING, (0, 17, 0, 8)),
    "suitcase": (HANGING, (-12, 18, 0, 8)),
}
_IDLE_ARMS = {"hanging": 7.0, "pockets": 2, "folded": 2, "behind": 1, "akimbo": 1, "reading": 3, "phoning": 1}
_IDLE_ARMS["hands on head"] = 0.3


def posture(
    arms: Sequence[Limb] = (HANGING, HANGING),
    legs: Sequence[Limb] = (_STRAIGHT, _STRAIGHT),
    tilt: float = 0,
    stoop: float = 0,
    nod: float = 0,
    ankles: Sequence[float] | None = None,
) -> Pose:
    """The pelvis tilts, the back stoops and the head nods, all forwards. Soles stay level unless `ankles` says."""
    pose = np.zeros((bones.BONES, 3))
    pose[:6, 1] = tilt, 0.4 * stoop, 0.35 * stoop, 0.25 * stoop, nod / 2, nod / 2
    forwards, outwards, twist, bend = np.array([*arms, *legs], float).T
    side = np.array([1, -1, 1, -1])
    turns = Rotation.from_euler("YXZ", np.stack([-forwards, side * outwards, side * twist], axis=1), degrees=True)
    pose[bones.ARM + bones.THIGH] = turns.as_rotvec(degrees=True)
    pose[bones.FOREARM, 1], pose[bones.SHIN, 1] = -bend[:2], bend[2:]
    pose[bones.COLLAR, 0] = side[:2] * np.maximum(np.maximum(forwards, outwards)[:2] - 70, 0) * 0.2
    pose[bones.FOOT, 1] = np.clip(forwards[2:] - bend[2:] - tilt, -38, 30) if ankles is None else ankles
    return np.radians(pose)


def idle_arms(rng: np.random.Generator) -> tuple[Limb, Limb]:
    return ARM_HOLDS[pick(rng, _IDLE_ARMS)]


def stand(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    eased = u(0, 14)
    legs = ((0, u(0, 6), 8, 2), (eased, u(0, 9), u(0, 25), 1.4 * eased))
    return posture(idle_arms(rng), legs, stoop=u(-3, 14), nod=u(-8, 30))


def talk(rng: np.random.Generator) -> Pose:
    return posture(ARM_HOLDS["explaining"], stoop=rng.uniform(0, 8)) if rng.random() < 0.6 else stand(rng)


def bend(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    tilt, stoop, knee = u(18, 70), u(15, 45), u(3, 45)
    legs = [(tilt + knee / 2 + 5 + step, 5, 8, knee) for step in (0, u(-12, 12))]
    arms = [((tilt + stoop) * u(0.4, 1.2), 8, -15, u(5, 60)) for _ in range(2)]
    return posture(arms, legs, tilt, stoop, u(-30, 10))


def crouch(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    tilt, knee = u(5, 30), u(110, 150)
    legs = [(tilt + knee - u(38, 55), u(5, 24), 0, knee) for _ in range(2)]
    arms = [(u(30, 80), 10, -25, u(15, 80)) for _ in range(2)]
    return posture(arms, legs, tilt, u(10, 40), u(-20, 15))


def kneel(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    arms = [(u(5, 60), 10, -20, u(10, 80)) for _ in range(2)]
    kind = pick(rng, {"upright": 1, "one knee": 2, "on heels": 2, "all fours": 1})
    if kind == "one knee":
        return posture(arms, ((88, 8, 0, 95), (5, 4, 0, 100)), 0, u(0, 45), u(0, 25), (-5, 60))
    if kind == "all fours":
        return posture([(88, 8, 0, 10)] * 2, [(80, 6, 0, 100)] * 2, 70, 12, -30, (65, 65))
    thigh = u(55, 66) if kind == "on heels" else u(0, 20)
    return posture(arms, [(thigh, 6, 0, thigh + 92)] * 2, 0, u(0, 40), u(0, 25), (68, 68))


def reach_up(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    raised = [(u(120, 168), u(0, 25), 0, u(0, 35)) for _ in range(2)]
    arms = raised if rng.random() < 0.4 else (HANGING, raised[1])
    return posture(arms, stoop=u(-10, 4), nod=u(-35, 0), ankles=[max(u(-25, 30), 0)] * 2)


def reach(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    out = [(u(55, 115), u(0, 25), 0, u(0, 40)) if rng.random() < 0.7 else (0, u(55, 110), 40, u(0, 60)) for _ in "lr"]
    return posture(out if rng.random() < 0.35 else (idle_arms(rng)[0], out[1]), stoop=u(0, 25), nod=u(-10, 15))


def kick(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    raised = (u(30, 100), u(0, 25), 0, u(0, 110)) if rng.random() < 0.6 else (u(-40, 30), u(15, 70), 0, u(0, 70))
    return posture(_flung_arms(rng), ((8, 3, 5, u(5, 25)), raised), u(-15, 8), u(0, 15))


def lunge(rng: np.random.Generator) -> Pose:
    """A long step or a wide stance, as in exercise, play or heavy work."""
    u = rng.uniform
    deep = u(15, 55)
    apart = [(0.7 * deep, u(12, 28), 15, 1.3 * deep)] * 2
    legs = apart if rng.random() < 0.5 else [(deep, 5, 0, deep), (10 - 0.75 * deep, 6, 10, 0.25 * deep)]
    return posture(_flung_arms(rng), legs, 0, u(0, 30), u(-10, 10))


def _flung_arms(rng: np.random.Generator) -> list[Limb]:
    return [(rng.uniform(-30, 100), rng.uniform(5, 75), rng.uniform(-50, 30), rng.uniform(5, 120)) for _ in range(2)]


def sit_on_floor(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    kind = pick(rng, {"cross-legged": 2, "legs out": 1, "knees up": 1.5})
    if kind == "cross-legged":
        return posture([(25, 12, -30, u(30, 80))] * 2, [(88, 42, 82, 135)] * 2, -12, u(15, 45), u(0, 20), (30, 30))
    if kind == "legs out":
        return posture([(-45, 16, 0, 30)] * 2, [(66, u(2, 16), 10, 6)] * 2, -25, u(5, 25), 10, (20, 20))
    return posture([(55, 12, -50, 50)] * 2, [(110, u(4, 18), 0, 108)] * 2, -25, u(20, 45), u(0, 15))


def lie(rng: np.random.Generator) -> Pose:
    """The feet point along +X."""
    u = rng.uniform
    legs: list[Limb]
    roll = pick(rng, {0: 3, 88: 2, 178: 1})
    if roll == 88:
        legs = [(curl, -2, 0, 1.3 * curl) for curl in u(10, 65, 2)]
        pose = posture([(u(30, 90), -5, 0, u(30, 120)) for _ in range(2)], legs, stoop=u(0, 25), ankles=(20, 20))
    else:
        drawn_up = u(20, 55) if roll == 0 and rng.random() < 0.35 else 0
        legs = [(0, u(0, 12), 15, 3), (drawn_up, u(0, 12), 10, 2 * drawn_up)]
        arms = ARM_HOLDS["folded"] if roll == 0 and rng.random() < 0.4 else [(0, u(8, 70), 0, 8) for _ in range(2)]
        pose = posture(arms, legs, ankles=(60, 60) if roll else (25, 25))
    pose[bones.PELVIS] = Rotation.from_euler("XY", (roll, -90), degrees=True).as_rotvec()
    return pose


def sit(rng: np.random.Generator, figure: Figure, hips_m: float) -> Pose:
    """Upright, slouched or leaning on a desk, with the feet on the floor if they reach it."""
    u = rng.uniform
    lap = [(u(5, 25), 8, -30, u(45, 70)) for _ in range(2)]
    tilt, stoop, arms = [
        (u(-8, 2), u(0, 15), lap),
        (u(-8, 2), u(0, 20), ARM_HOLDS[pick(rng, {"reading": 2, "folded": 1, "phoning": 1, "explaining": 1})]),
        (u(-28, -12), u(10, 25), lap if rng.random() < 0.6 else ARM_HOLDS["folded"]),
        (u(0, 15), u(12, 35), [(u(45, 70), 16, -40, u(55, 85)) for _ in range(2)]),
        (u(5, 18), u(20, 40), [(60, 16, -55, 80), (60, 6, -15, 138)]),
    ][rng.integers(5)]
    hip_m, knee_m = figure.joints[[bones.THIGH[0], bones.SHIN[0]], 2]
    shin = u(-22, 35)
    fall = (hips_m - knee_m * np.cos(np.radians(shin))) / (hip_m - knee_m)
    thigh = 90 - np.degrees(np.arcsin(np.clip(fall, -0.6, 0.5 if figure.height_m > 1.4 else 0.15)))
    legs = [(thigh + tilt, u(0, 16), 0, thigh - shin + u(-6, 6)) for _ in range(2)]
    if rng.random() < 0.22:
        legs = [(thigh + tilt, -3, 0, thigh), (thigh + tilt + 20, -18, 15, 75)]
    return posture(arms, legs, tilt, stoop, u(-10, 25))


def gait(rng: np.random.Generator) -> tuple[Array, float]:
    """One stride of a walk (phases, BONES, 3), and its length in legs."""
    vigour, swing, stoop = rng.uniform(0.85, 1.15), rng.uniform(6, 22), rng.uniform(0, 12)
    phases = np.linspace(0, 1, 16, endpoint=False)[:, None] + (0, 0.5)
    hips = 8 + 21 * vigour * np.cos(2 * np.pi * (phases + 0.04))
    knees = np.interp(phases, (0, 0.14, 0.4, 0.55, 0.73, 0.88), (4, 17, 5, 25, 62, 28), period=1)
    ankles = np.interp(phases, (0, 0.1, 0.45, 0.62, 0.8), (0, 3, -10, 18, 0), period=1)
    poses = [
        posture(
            [(-swing * ahead, 8, -10, 20 - 9 * ahead) for ahead in np.cos(2 * np.pi * phase)],
            [(hip[side], -1, 5, knee[side]) for side in range(2)],
            2,
            stoop,
            5,
            ankle,
        )
        for phase, hip, knee, ankle in zip(phases, hips, knees, ankles, strict=True)
    ]
    return np.array(poses), 1.55 * vigour


POSTURES: dict[str, Callable[[np.random.Generator], Pose]] = {
    function.__name__: function
    for function in (stand, talk, bend, crouch, kneel, reach_up, reach, kick, lunge, sit_on_floor, lie)
}
"""Everything that needs no seat, by action."""
