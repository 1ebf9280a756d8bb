"""Fitting one camera motion to the shifts of many patches, some of which move on their own.

A motion is a vector of the entries of `matrix − identity`, row by row: six for an affine
transform and eight for a homography. Motions are `(pairs, hypotheses, parameters)`.
"""

import itertools

import numpy as np
from keras import ops

from wf_keras.ops.compilation import Tensor
from wf_keras.ops.patches import CENTRE_X, CENTRE_Y, Shifts

_SPREADS = np.array([0.04, 0.04, 1, 0.04, 0.04, 1, 0.04, 0.04], "float32")


def _jacobians(parameters: int) -> tuple[np.ndarray, np.ndarray]:
    """How each parameter moves each patch in x and in y: two `(parameters, patches)` arrays."""
    x, y = CENTRE_X, CENTRE_Y
    one, zero = np.ones_like(x), np.zeros_like(x)
    along_x = np.stack([x, y, one, zero, zero, zero, -x * x, -x * y])
    along_y = np.stack([zero, zero, zero, x, y, one, -x * y, -y * y])
    return along_x[:parameters], along_y[:parameters]


def distortion_form(parameters: int, aspect: Tensor) -> Tensor:
    """Returns the quadratic form that measures a motion's stretch, shear and perspective.

    It is zero for pan, zoom and roll, in a frame that is `aspect` times as wide as high.
    """
    unit = np.eye(parameters, dtype="float32")
    shear = aspect * unit[1] + (1 / aspect) * unit[3]
    # A pan brings perspective with it, so that counts for less.
    others = np.stack([unit[0] - unit[4], *(0.3 * unit[6:])])
    return shear[:, None] * shear + others.T @ others


def camera_prior(distortion: Tensor, variance: Tensor) -> Tensor:
    """As a precision: cameras pan freely, zoom and roll a little, and distort by `variance`."""
    return distortion / variance + np.diag(_SPREADS[: distortion.shape[-1]] ** -2)


def loosen(shifts: Shifts, tolerance: float | Tensor) -> Shifts:
    """Adds `tolerance` squared to each covariance, so that strong texture cannot outvote weak."""
    variance = tolerance * tolerance
    extra = variance * ops.relu(shifts.xx * shifts.yy - shifts.xy * shifts.xy)
    scale = 1 / (1 + variance * (shifts.xx + shifts.yy + extra))
    return shifts._replace(
        xx=(shifts.xx + extra) * scale, xy=shifts.xy * scale, yy=(shifts.yy + extra) * scale
    )


def agreement(shifts: Shifts, motions: Tensor, width: float | Tensor) -> Tensor:
    """Weighs each patch from 1 down to 0: by 1/4 at `width` standard deviations from a motion."""
    along_x, along_y = _jacobians(motions.shape[-1])
    x, y = shifts.x - ops.matmul(motions, along_x), shifts.y - ops.matmul(motions, along_y)
    misfit = shifts.xx * x * x + 2 * shifts.xy * x * y + shifts.yy * y * y
    return ops.square(1 / (1 + misfit / (width * width)))


def patch_equations(shifts: Shifts, parameters: int) -> Tensor:
    """Returns each patch's normal equations `[JᵀPJ | JᵀP shift]`: `(pairs, patches, entries)`."""
    u, v = (jacobian.T[..., None] for jacobian in _jacobians(parameters))
    x, y, xx, xy, yy = (field[:, 0, :, None] for field in shifts[:5])
    last = np.eye(parameters + 1, dtype="float32")[-1]
    along_x, along_y = (
        shift * last + np.pad(jacobian[..., 0], [(0, 0), (0, 1)])
        for shift, jacobian in ((x, u), (y, v))
    )
    pull_x, pull_y = xx * along_x + xy * along_y, xy * along_x + yy * along_y
    equations = pull_x[:, :, None] * u + pull_y[:, :, None] * v
    return ops.reshape(equations, (*equations.shape[:2], -1))


def fit(equations: Tensor, weights: Tensor, prior: Tensor, so_far: Tensor) -> Tensor:
    """Fits a motion for each row of `weights`. The prior is on that motion plus `so_far`."""
    size = prior.shape[-1]
    rows = ops.reshape(ops.matmul(weights, equations), (*weights.shape[:2], size, size + 1))
    pull = -ops.sum(prior * so_far[..., None, :], axis=-1, keepdims=True)

    # Gauss-Jordan elimination, which any runtime can run. The system is positive definite.
    def eliminate(index: Tensor, rows: Tensor) -> Tensor:
        column = ops.take(rows, index, axis=-1)[..., None]
        pivot = ops.take(rows, index, axis=-2)[..., None, :]
        pivot = pivot / ops.take(pivot, index, axis=-1)[..., None]
        return ops.where(ops.arange(size)[:, None] == index, pivot, rows - column * pivot)

    return ops.fori_loop(0, size, eliminate, rows + ops.concatenate([prior, pull], -1))[..., -1]


def _hypotheses() -> tuple[np.ndarray, np.ndarray]:
    """Returns the patch weights that each starts from, and the variance of its distortion."""
    regions, variances = [], []
    # Most are all but rigid, because distortion lets one motion fit both object and background.
    for count, reach, spread in ((5, 0.8, 0.001), (3, 0.7, 0.03)):
        for x, y in itertools.product(np.linspace(-reach, reach, count), repeat=2):
            regions.append(np.exp(-((CENTRE_X - x) ** 2 + (CENTRE_Y - y) ** 2) / 0.16))
            variances.append([[spread**2]])
    return np.array([regions], "float32"), np.array(variances, "float32")


def find_background(shifts: Shifts, distortion: Tensor) -> Tensor:
    """Grows a motion from each of many regions, and returns the one with the widest support."""
    lenient, strict = loosen(shifts, 0.003), loosen(shifts, 0.001)
    pairs, parameters = shifts.x.shape[0], distortion.shape[-1]
    equations = patch_equations(lenient, parameters)
    regions, variances = _hypotheses()
    prior, still = camera_prior(distortion, variances), np.zeros(parameters, "float32")

    def grow(step: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        motions = fit(equations, state[1] * ops.where(step < 2, regions, 1.0), prior, still)
        return motions, agreement(lenient, motions, ops.where(step < 2, 2.2, 1.4))

    hypotheses = regions.shape[1]
    start = (ops.full((pairs, hypotheses, n), 1.0, "float32") for n in (parameters, len(CENTRE_X)))
    motions, _ = ops.fori_loop(0, 5, grow, tuple(start))

    # Faint texture votes almost as loudly as strong, and strictly, against a compromise between two
    # motions. An object's votes lie close together, so the score is the votes times their spread.
    votes = agreement(strict, motions, 1.4) * ops.log1p((strict.xx + strict.yy) * 0.3**2)
    powers = np.stack([np.ones_like(CENTRE_X), CENTRE_X, CENTRE_Y, CENTRE_X**2 + CENTRE_Y**2], -1)
    total, x, y, square = ops.unstack(ops.matmul(votes, powers), axis=-1)
    score = ops.sqrt(ops.relu(total * square - x * x - y * y))
    # To win by distorting, a motion needs up to a third more.
    distorted = quadratic(distortion, motions)
    score = score * (1 - 0.25 * distorted / (distorted + 0.005**2))
    score = score - ops.sum(ops.square(motions / _SPREADS[:parameters]), axis=-1)
    # Keras's `argmax` works on the bits of floats, which neither ONNX nor LiteRT can.
    numbers = np.arange(hypotheses, dtype="int32")
    beaten = score < ops.max(score, axis=1, keepdims=True)
    first = ops.min(ops.where(beaten, hypotheses, numbers), axis=1, keepdims=True)
    winner = ops.cast(ops.equal(first, numbers), "float32")
    return ops.sum(motions * winner[..., None], axis=1, keepdims=True)


def quadratic(form: Tensor, motions: Tensor) -> Tensor:
    """Returns `motionᵀ form motion` for each motion."""
    return ops.relu(ops.sum(form * motions[..., None] * motions[..., None, :], axis=(-2, -1)))
