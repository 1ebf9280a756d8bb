"""Direct alignment of neighbouring frames by the truncated loss (WorldFeatures, Eq. 4).

That loss has a minimum for everything that moves, and the deepest often belongs to a textured
object. So several starts compete for the background first, and only the winner is refined.
"""

import numpy as np
from keras import ops

from wf_keras.ops import motion_fitting as fitting
from wf_keras.ops.compilation import Tensor, compiled
from wf_keras.ops.grey_images import read, without_bars
from wf_keras.ops.patches import Patches, Shifts, track
from wf_keras.ops.transforms import compose

MODELS = {"affine": 6, "homography": 8}
IDENTITY = np.eye(3, dtype="float32")

_DELTA = 0.01  # Eq. 4's bound on a squared residual, as a share of the image's variance
_LEAST_VARIANCE = 40.0**2  # or noise alone would pass that bound in a dull image
# For each step of refinement, as standard deviations in frame coordinates:
_TOLERANCES = np.array([0.0025, 0.0004], "float32")
_LEAST_DISTORTIONS = np.array([0.003, 0.00005], "float32")
_REWEIGHTINGS = 3
_INLIER_WIDTH = 2.5


@compiled
def align(images: Tensor, aspect: Tensor, *, model: str) -> tuple[Tensor, Tensor]:
    """Aligns the background of each image to the one before.

    Args:
        images: Consecutive `working_images`, one more than pairs.
        aspect: The frames' width over their height, a float32 scalar.
        model: `"affine"` or `"homography"`.

    Returns:
        `(pairs, 3, 3)` transforms from each image to the one before, and `(pairs,)` booleans that
        say which are known. The others are identity.
    """
    images, edges = without_bars(images)
    distortion = fitting.distortion_form(MODELS[model], aspect)
    start = fitting.find_background(track(images, edges), distortion)
    matrices, shifts = _refine(images, edges, _to_matrices(start), distortion)
    valid = _is_known(shifts)
    return ops.where(valid[:, None, None], matrices, IDENTITY), valid


def _to_matrices(motions: Tensor) -> Tensor:
    entries = ops.pad(motions, [(0, 0), (0, 0), (0, 9 - motions.shape[-1])])
    return ops.reshape(entries, (-1, 3, 3)) + IDENTITY


def _refine(
    images: Tensor, edges: Tensor, matrices: Tensor, distortion: Tensor
) -> tuple[Tensor, Shifts]:
    """Minimises Eq. 4 by Gauss-Newton steps. Also returns the shifts that the last one met."""
    pairs, parameters = matrices.shape[0], distortion.shape[-1]
    projective = parameters == MODELS["homography"]
    patches = Patches(images, edges)
    errors = patches.interpolation_errors()
    delta = _DELTA * ops.maximum(ops.var(images[1:], (1, 2), keepdims=True), _LEAST_VARIANCE)

    def descend(step: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        matrices, gain, _ = state
        x, y, depth = (
            row[..., :1] * patches.x + row[..., 1:2] * patches.y + row[..., 2:]
            for row in ops.split(matrices, 3, axis=1)
        )
        if projective:
            x, y = x / ops.maximum(depth, 0.1), y / ops.maximum(depth, 0.1)
        grey, match = patches.as_if_read(x, y, errors), read(patches.before, x, y)
        residual = grey - gain * match
        residual = residual - ops.mean(residual, axis=-1, keepdims=True)
        # Past delta the loss is flat. The first step has no gain yet by which to judge.
        pulling = (residual * residual < delta) | (step == 0)
        shifts, gain = patches.compare(grey, match, x, y, pulling)
        shifts = fitting.loosen(shifts, ops.take(_TOLERANCES, step, axis=0))

        so_far = ops.reshape(matrices - IDENTITY, (pairs, 1, 9))[..., :parameters]
        update = _update(shifts, so_far, distortion, ops.take(_LEAST_DISTORTIONS, step, axis=0))
        matrices = compose(matrices, _to_matrices(update))
        return matrices / matrices[:, 2:, 2:], gain, ops.stack(shifts)

    start = matrices, ops.ones((pairs, 1, 1), "float32"), Shifts.zeros(pairs)
    matrices, _, fields = ops.fori_loop(0, len(_TOLERANCES), descend, start)
    return matrices, Shifts(*ops.unstack(fields))


def _update(shifts: Shifts, so_far: Tensor, distortion: Tensor, least: Tensor) -> Tensor:
    """Fits the motion that remains to the patches that agree with it."""
    equations = fitting.patch_equations(shifts, so_far.shape[-1])

    def reweigh(_: Tensor, update: Tensor) -> Tensor:
        # A heavy-tailed prior: distortion as small as its own noise vanishes, and more is kept.
        distorted = fitting.quadratic(distortion, so_far + update)[..., None, None]
        prior = fitting.camera_prior(distortion, distorted / 4 + least * least)
        weights = fitting.agreement(shifts, update, _INLIER_WIDTH)
        return fitting.fit(equations, weights, prior, so_far)

    return ops.fori_loop(0, _REWEIGHTINGS, reweigh, ops.zeros_like(so_far))


def _is_known(shifts: Shifts) -> Tensor:
    """Requires a fair share of the texture to match, and to fix the motion in both directions."""
    matched = ops.cast(shifts.correlation > 0.8, "float32")
    textured = ops.cast(shifts.contrast > 3.0, "float32")
    # Scaled so, a patch's precision is near 1 if it fixes the motion to a 1,300th of the frame.
    tolerance = 0.0015
    firm = fitting.loosen(shifts, tolerance)
    # The gradients of noise alone give 0.04, even along a straight edge.
    evidence = firm.xx * tolerance**2 - 0.04, firm.xy * tolerance**2, firm.yy * tolerance**2 - 0.04
    counts = ops.stack([textured, *(matched * value for value in (textured, *evidence))])
    textured, matched, xx, xy, yy = ops.unstack(ops.sum(counts, axis=(2, 3)))
    weakest = (xx + yy) / 2 - ops.sqrt(ops.square(xx - yy) / 4 + xy * xy)
    return (matched > 2 + 0.2 * textured) & (weakest > 1)
