"""Camera motion through a clip: the steps between neighbouring frames, and their chain."""

import functools
from collections.abc import Callable

from keras import ops

from wf_keras.ops.alignment import IDENTITY, align
from wf_keras.ops.compilation import Tensor, compiled
from wf_keras.ops.grey_images import SIZE, working_images
from wf_keras.ops.transforms import compose, invert

PAIRS_AT_ONCE = 8
"""`align` always gets this many pairs, so it compiles once for clips of every length."""

_State = tuple[Tensor, Tensor, Tensor]


def camera_motion(frames: Tensor, model: str = "affine") -> tuple[Tensor, Tensor]:
    """Estimates the camera's motion in a batch of clips.

    Args:
        frames: RGB from 0 to 255, `(batch, time, height, width, 3)`.
        model: `"affine"` or `"homography"`.

    Returns:
        Frame-to-world transforms, `(batch, time, 3, 3)`, and `(batch, time)` booleans that say
        whether the step into each frame is known.
    """
    batch, time, height, width, _ = ops.shape(frames)
    count = batch * time
    # Clips are laid end to end. `chain` ignores the steps across the joins.
    frames = ops.stop_gradient(ops.reshape(frames, (count, height, width, 3)))
    start = frames, ops.zeros((count, 3, 3), "float32"), ops.zeros((count,), "bool")
    chunks = (count + PAIRS_AT_ONCE - 2) // PAIRS_AT_ONCE
    _, steps, valid = ops.fori_loop(0, chunks, _chunk_aligner(model), start)
    transforms = chain(ops.stop_gradient(ops.reshape(steps, (batch, time, 3, 3))))
    return transforms, ops.logical_or(ops.reshape(valid, (batch, time)), ops.arange(time) == 0)


@functools.cache  # JAX compiles a loop again whenever its body is a new function.
def _chunk_aligner(model: str) -> Callable[[Tensor, _State], _State]:
    def align_chunk(chunk: Tensor, state: _State) -> _State:
        frames, steps, valid = state
        count, height, width, _ = ops.shape(frames)
        first = chunk * PAIRS_AT_ONCE
        run = ops.take(frames, ops.minimum(first + ops.arange(PAIRS_AT_ONCE + 1), count - 1), 0)
        images = ops.reshape(working_images(run), (PAIRS_AT_ONCE + 1, SIZE, SIZE))
        aspect = ops.cast(width, "float32") / ops.cast(height, "float32")
        new_steps, new_valid = align(images, aspect, model=model)
        # A gather and a select write the chunk in place: scatter does not export reliably.
        offset = ops.arange(count) - first - 1
        index = ops.clip(offset, 0, PAIRS_AT_ONCE - 1)
        here = offset == index
        steps = ops.where(here[:, None, None], ops.take(new_steps, index, 0), steps)
        return frames, steps, ops.where(here, ops.take(new_valid, index, 0), valid)

    return align_chunk


@compiled
def chain(steps: Tensor) -> Tensor:
    """Multiplies steps outwards from each clip's middle frame, which becomes the world.

    Args:
        steps: Maps from each frame to the one before, `(batch, time, 3, 3)`. The first is ignored.

    Returns:
        Frame-to-world transforms.
    """
    time = ops.shape(steps)[1]
    frame, middle = ops.arange(time), (time - 1) // 2
    backwards = invert(ops.take(steps, ops.minimum(frame + 1, time - 1), axis=1))
    links = ops.where((frame < middle)[:, None, None], backwards, steps)
    links = ops.where((frame == middle)[:, None, None], IDENTITY, links)

    # Each pass doubles how far a link reaches, so rounding grows with log(time) only.
    def double(reach: Tensor, links: Tensor) -> tuple[Tensor, Tensor]:
        nearer = frame + ops.maximum(ops.minimum(middle - frame, reach), -reach)
        return 2 * reach, compose(ops.take(links, nearer, axis=1), links)

    start = ops.convert_to_tensor(1, "int32"), links
    _, transforms = ops.while_loop(lambda reach, _: 2 * reach < time, double, start)
    return transforms
