"""The recipe: an identity loss with label smoothing and a batch-hard triplet loss, and then whitening."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from mmptrack.appearance.network import EMBEDDING_LENGTH
from mmptrack.progress import Progress
from mmptrack.rows import spread_indices
from mmptrack.training.loop import Clock, Optimised, optimise
from mmptrack.training.reid.batches import Batches
from mmptrack.training.reid.crops import Crops
from mmptrack.training.reid.model import FEATURES, ReidNet

_RATE = 4e-3  # ten times the usual, since the pretrained weights are much larger than torchvision's
_WEIGHT_DECAY, _WARM_UP_STEPS = 0.05, 20
_PEOPLE_AT_ONCE = {"cpu": 8, "cuda": 16}
_IDENTITY_SCALE, _TRIPLET_SCALE, _SMOOTHING = 16.0, 8.0, 0.1
_FAR = 1e4
_WHITENING_CROPS, _SHRINKAGE = 3000, 1.0


def fit(
    net: ReidNet,
    crops: Crops,
    rows: NDArray[np.intp],
    strangers: NDArray[np.bool_],
    seconds: float,
    rng: np.random.Generator,
    progress: Progress,
    clock: Clock,
) -> Optimised:
    """Learn from those rows, on the network's device. `strangers` are the pairs of people that are known to differ."""
    device = net.neck.weight.device
    batches = Batches(crops, rows, _PEOPLE_AT_ONCE[device.type], rng)
    negatives = torch.tensor(strangers & np.isin(np.arange(len(strangers)), crops.person[rows]), device=device)
    centres = nn.Parameter(0.01 * torch.randn(len(strangers), FEATURES, device=device))
    learnt = [parameter for parameter in net.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW([*learnt, centres], _RATE, weight_decay=_WEIGHT_DECAY, fused=True)

    def loss_of_step(_: int) -> Tensor:
        pictures, people = (torch.tensor(each, device=device) for each in batches.draw())
        features = net.features(pictures)
        return identity_loss(features, centres, people, negatives) + triplet_loss(features, people, negatives)

    net.train()
    optimised = optimise(optimizer, loss_of_step, seconds, progress, clock, warm_up_steps=_WARM_UP_STEPS)
    some = rows[spread_indices(len(rows), _WHITENING_CROPS)]
    _whiten(net.eval(), crops.pictures[some], crops.person[some])
    return optimised


def identity_loss(features: Tensor, centres: Tensor, people: Tensor, negatives: Tensor) -> Tensor:
    """A cosine softmax over each person and their negatives."""
    own = functional.one_hot(people, len(centres))
    allowed = negatives[people] | own.bool()
    logits = (_IDENTITY_SCALE * features @ functional.normalize(centres).T).masked_fill(~allowed, -_FAR)
    return functional.cross_entropy(logits, (1 - _SMOOTHING) * own + _SMOOTHING * allowed / allowed.sum(1, True))


def triplet_loss(features: Tensor, people: Tensor, negatives: Tensor) -> Tensor:
    """Each crop's farthest positive against its nearest negative, with a soft margin."""
    distances = _TRIPLET_SCALE * (2 - 2 * features @ features.T).clamp(min=1e-6).sqrt()
    farthest = distances.masked_fill(people[:, None] != people, 0).amax(1)
    nearest = distances.masked_fill(~negatives[people][:, people], _FAR).amin(1)
    return functional.softplus(farthest - nearest).mean()


@torch.no_grad()
def _whiten(net: ReidNet, pictures: NDArray[np.uint8], people: NDArray[np.int64]) -> None:
    """Set the projection: within-class covariance normalisation, and then the principal components, largest first."""
    device = net.neck.weight.device
    features = torch.cat([net.features(batch.to(device)) for batch in torch.from_numpy(pictures).split(32)])
    features = features.cpu().double()
    members = functional.one_hot(torch.from_numpy(np.unique(people, return_inverse=True)[1])).double()
    residuals = features - members @ (members.T @ features / members.sum(0)[:, None])
    variances, directions = torch.linalg.eigh(residuals.T @ residuals / len(features))
    whitening = directions / (variances + _SHRINKAGE * variances.mean()).clamp(min=1e-8).sqrt()
    components = torch.linalg.eigh((features @ whitening).T.cov())[1].flip(1)[:, :EMBEDDING_LENGTH]
    net.projection.weight[:] = (whitening @ components).T
    net.projection.bias[:] = -features.mean(0) @ whitening @ components
