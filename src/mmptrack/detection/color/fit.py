"""The body that a group of boxes shows, by iteratively reweighted least squares, and how well it explains them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.color.edges import Edges
from mmptrack.jit import bare_kernel, kernel


class BodyModel(NamedTuple):
    """Errors follow Student's t with four degrees of freedom."""

    height_m: float = 1.7
    height_scale_m: float = 0.16  # its tails admit children and seated people
    cut_m: float = 0.6  # the usual length that is cut off, where anything is
    cut_misfit: float = 5.0  # about what hidden legs cost, so a fit with less cannot be bettered by them


BODY = BodyModel()

Fits = NDArray[np.float64]
"""(n, 8). `LOG_EVIDENCE` is the marginal likelihood, by Laplace's method; `MISFIT` is how far the likelihood falls
short of a perfect fit."""
X, Y, HEIGHT, XX, XY, YY, LOG_EVIDENCE, MISFIT = range(8)
COLUMNS = 8
_STEPS = 3


@kernel
def fit_groups(edges: Edges, groups: NDArray[np.int64]) -> Fits:
    """A row of `groups` has each camera's box or -1, and at least one box."""
    fits = np.empty((len(groups), COLUMNS))
    for n in range(len(groups)):
        fit_group(edges, groups[n], fits[n])
    return fits


@bare_kernel
def fit_group(edges: Edges, group: NDArray[np.int64], fit: NDArray[np.float64]) -> None:
    """A box that is short may be of someone far or of someone whose legs are hidden, so both starts are tried."""
    fit[MISFIT] = np.inf
    for with_feet in (True, False):
        x = y = height = 0.0
        for step in range(_STEPS + 1):
            x, y, height, xx, xy, yy, log_evidence, misfit = _step(edges, group, x, y, height, step == 0, with_feet)
        if misfit < fit[MISFIT] or with_feet:
            for column, value in enumerate((x, y, height, xx, xy, yy, log_evidence, misfit)):
                fit[column] = value
        if misfit < BODY.cut_misfit:
            break


@bare_kernel
def _student(error: float, scale: float) -> tuple[float, float]:
    """The density, and the weight in least squares."""
    inverse = 1 / (1 + error * error / (4 * scale * scale))
    return 0.375 / scale * inverse * inverse * math.sqrt(inverse), 1.25 * inverse / (scale * scale)


@bare_kernel
def _step(
    edges: Edges, group: NDArray[np.int64], x: float, y: float, height: float, first: bool, with_feet: bool
) -> tuple[float, ...]:
    """The next estimate and its covariance, and the evidence for this one. The `first` step needs no estimate."""
    density, weight = _student(0.0 if first else height - BODY.height_m, BODY.height_scale_m)
    log_likelihood, misfit = math.log(density), math.log(0.375 / BODY.height_scale_m / density)
    aa = ab = ac = bb = bc = ad = bd = 0.0  # the normal equations
    cc, cd, anchored = weight, weight * BODY.height_m, False
    for box in group:
        if box < 0:
            continue
        if not anchored:  # a box that is cut on three sides would leave the place open
            anchored, weight = True, 1 / edges.guesses_m[box, 2] ** 2
            aa, bb, ad, bd = weight, weight, weight * edges.guesses_m[box, 0], weight * edges.guesses_m[box, 1]
        likelihood = best = 1.0
        for edge in range(4):
            plane, sigma, cut = edges.planes[box, edge], edges.sigmas_m[box, edge], edges.cut_shares[box, edge]
            a, b, c, d = plane[0], plane[1], plane[2], plane[3]
            if first:
                weight = 1 / sigma**2 if cut < 0.5 and (with_feet or edges.levels[box, edge] > 0) else 0.0
            else:
                overhang = a * x + b * y + c * height + d
                density, weight = _student(overhang, sigma)
                inlier = (1 - cut) * density
                hidden = cut * 2 * _student(overhang, BODY.cut_m)[0] if overhang > 0 else 0.0
                weight *= inlier / (inlier + hidden)
                likelihood *= inlier + hidden
                best *= max((1 - cut) * 0.375 / sigma, cut * 0.75 / BODY.cut_m)
            aa, ab, ac, ad = aa + weight * a * a, ab + weight * a * b, ac + weight * a * c, ad - weight * a * d
            bb, bc, bd = bb + weight * b * b, bc + weight * b * c, bd - weight * b * d
            cc, cd = cc + weight * c * c, cd - weight * c * d
        log_likelihood, misfit = log_likelihood + math.log(likelihood), misfit + math.log(best / likelihood)
    xx, xy, xh = bb * cc - bc * bc, ac * bc - ab * cc, ab * bc - ac * bb
    yy, yh, hh = aa * cc - ac * ac, ab * ac - aa * bc, aa * bb - ab * ab
    scale = 1 / (aa * xx + ab * xy + ac * xh)
    x, y, height = xx * ad + xy * bd + xh * cd, xy * ad + yy * bd + yh * cd, xh * ad + yh * bd + hh * cd
    log_evidence = log_likelihood + 0.5 * math.log((2 * math.pi) ** 3 * scale)
    return x * scale, y * scale, height * scale, xx * scale, xy * scale, yy * scale, log_evidence, misfit
