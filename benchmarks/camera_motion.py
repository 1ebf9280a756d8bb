"""Compares `video.estimate_motion` with OpenCV's corner tracks and pyramidal ECC.

    python -m benchmarks.camera_motion scenes PHOTOS [--conditions NAME...] [--clips N]
    python -m benchmarks.camera_motion tune PHOTOS
    python -m benchmarks.camera_motion videos FILE...
    python -m benchmarks.camera_motion jhmdb FOLDER

`scenes` films photos under known motion, and reports the error. PHOTOS is a folder, searched
in depth; of a video it takes the first frame. `tune` searches the peers' settings. Every method was
tuned on the even-numbered photos, and `scenes` uses the odd ones and other seeds. `videos` and
`jhmdb` report what alignment leaves of the difference between real frames.
"""

import argparse
import csv
import functools
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.motion_peers import ECC_CHOICES, TRACKS_CHOICES, ecc, tracks
from benchmarks.moving_scenes import HEIGHT, WIDTH, Scene, corner_errors, film, to_pixels
from wf_keras import video

Method = Callable[[np.ndarray], np.ndarray]
"""Takes frames, and returns pixel matrices from each frame to the one before."""

CONDITIONS: dict[str, dict[str, Any]] = {
    "6px": {},
    "16px": {"step": 16},
    "28px": {"step": 28},
    "no-object": {"texture": None},
    "slow-object": {"walk": (0.5, 3)},
    "noisy": {"noise": 10},
    "letterbox": {"bars": 30},
    "skew": {"skew": 2},
    "perspective": {"tilt": 2},
}


def ours(frames: np.ndarray, fit: str = "affine") -> np.ndarray:
    poses = video.estimate_motion(frames, fit).transforms @ np.linalg.inv(
        to_pixels(*frames.shape[1:3])
    )
    return np.linalg.inv(poses[:-1]) @ poses[1:]


def methods(fit: str = "affine") -> dict[str, Method]:
    return {
        "ours": functools.partial(ours, fit=fit),
        "tracks": functools.partial(tracks, fit=fit),
        "tracks, similarity": functools.partial(tracks, fit="similarity"),
        "ECC": functools.partial(ecc, fit=fit),
    }


def find_photos(folder: Path) -> list[Path]:
    photos = sorted(path for path in folder.rglob("*") if path.suffix.lower() in video.SUFFIXES)
    if len(photos) < 4:
        raise SystemExit(f"{folder} must hold four photos or more.")
    return photos


def film_many(photos: list[Path], count: int, seed: int, **condition: Any) -> Iterator[Scene]:
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(photos))
    for index in range(count):
        background, texture = (
            video.read(photos[order[i % len(order)]], length=1).frames[0]
            for i in (index, index + len(order) // 2)
        )
        yield film(background, rng=rng, **{"texture": texture, **condition})


def errors_of(method: Method, scenes: Iterable[Scene]) -> np.ndarray:
    return np.concatenate([corner_errors(method(scene.frames), scene.steps) for scene in scenes])


def compare_on_scenes(photos: list[Path], conditions: list[str], clips: int) -> None:
    print(f"Corner error at {WIDTH}×{HEIGHT}: median in px, and share of steps over 1 px")
    for name in conditions:
        seed = 1000 + list(CONDITIONS).index(name)
        scenes = list(film_many(photos, clips, seed, time=3, **CONDITIONS[name]))
        print(f"{name}, {2 * clips} steps")
        for label, method in methods("homography" if name == "perspective" else "affine").items():
            errors = errors_of(method, scenes)
            print(f"  {label:20}{np.median(errors):7.3f}{np.mean(errors > 1):7.1%}")


def tune(
    peer: Callable[..., np.ndarray], choices: dict[str, list], scenes: list[Scene], timed: bool
) -> None:
    """Changes one setting at a time, and keeps it if the cost falls by 1% or more.

    The cost is the errors' geometric mean, multiplied by the time if `timed`.
    """

    def cost(settings: dict[str, Any]) -> float:
        start = time.process_time()
        errors = errors_of(functools.partial(peer, **settings), scenes)
        spent = (time.process_time() - start) * 1000 / len(errors)
        mean = float(np.exp(np.log(errors).mean()))
        print(f"  {mean:.4f} px {np.mean(errors > 1):6.1%} {spent:5.1f} ms {settings}")
        return mean * spent if timed else mean

    best: dict[str, Any] = {}
    least = cost(best)
    for name, values in choices.items():
        for value in values:
            if (new := cost({**best, name: value})) < 0.99 * least:
                best, least = {**best, name: value}, new
    print(f"{peer.__name__}: changes to the defaults: {best}")


def residual(frames: np.ndarray, steps: np.ndarray, boxes: np.ndarray | None) -> float:
    """The mean absolute difference in grey levels, away from the frame's edge and from `boxes`."""
    height, width = frames.shape[1:3]
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY).astype("float32") for frame in frames]
    # Without the blur, interpolation itself would lower the residual, by smoothing noise.
    greys = [cv2.GaussianBlur(grey, (0, 0), 1) for grey in greys]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    total, count = 0.0, 0
    for t, step in enumerate(steps):
        moved = cv2.warpPerspective(
            greys[t], step, (width, height), None, flags, cv2.BORDER_REPLICATE
        )
        counted = np.zeros((height, width), bool)
        counted[height // 10 : -height // 10, width // 10 : -width // 10] = True
        for x, y, w, h in [] if boxes is None else boxes[t : t + 2]:
            counted[max(y, 0) : y + h, max(x, 0) : x + w] = False
        total += np.abs(moved - greys[t + 1])[counted].sum()
        count += int(counted.sum())
    return total / count if count else np.nan


def compare_on_clips(name: str, clips: Iterable[tuple[np.ndarray, np.ndarray | None]]) -> None:
    compared: dict[str, Method] = {
        "unaligned": lambda frames: np.tile(np.eye(3), (len(frames) - 1, 1, 1)),
        "ours": ours,
        "tracks": tracks,
        "ECC": ecc,
    }
    rows = []
    valid: list[bool] = []
    for frames, boxes in clips:
        rows.append([residual(frames, method(frames), boxes) for method in compared.values()])
        valid.extend(video.estimate_motion(frames).valid[1:])
    means = zip(compared, np.nanmean(rows, axis=0), strict=True)
    print(f"{name}: {len(rows)} clips, {len(valid)} steps, {np.mean(valid):.1%} valid")
    print("  " + ", ".join(f"{label} {mean:.2f}" for label, mean in means))


def moving_jhmdb_clips(folder: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields every third frame and person box of the first split's moving-camera test clips."""
    boxes: dict[str, list[list[float]]] = {}
    for row in csv.DictReader((folder / "boxes.csv").read_text().splitlines()):
        box = [float(row[key]) for key in ("x", "y", "width", "height")]
        boxes.setdefault(row["path"], []).append(box)
    for row in csv.DictReader((folder / "clips.csv").read_text().splitlines()):
        if row["camera"] == "moving" and row["split1"] == "test":
            yield (
                video.read(folder / row["path"]).frames[::3],
                np.array(boxes[row["path"]], int)[::3],
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["scenes", "tune", "videos", "jhmdb"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=["6px"])
    parser.add_argument("--clips", type=int, default=400, help="of three frames, a condition")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)

    if arguments.command == "scenes":
        photos = find_photos(arguments.paths[0])[1::2]
        compare_on_scenes(photos, arguments.conditions, arguments.clips)
    elif arguments.command == "tune":
        photos = find_photos(arguments.paths[0])[::2]

        def filmed(count: int, **condition: Any) -> list[Scene]:
            small = film_many(photos, count, seed=0, time=2, **condition)
            return [*small, *film_many(photos, count // 2, seed=1, time=2, step=16, **condition)]

        tune(tracks, TRACKS_CHOICES, filmed(100), timed=False)
        # ECC follows the object whatever its settings, so it is tuned where it works.
        tune(ecc, ECC_CHOICES, filmed(40, texture=None), timed=True)
    elif arguments.command == "videos":
        for path in arguments.paths:
            compare_on_clips(path.name, [(video.read(path, max_side=WIDTH).frames, None)])
    else:
        compare_on_clips("JHMDB", moving_jhmdb_clips(arguments.paths[0]))


if __name__ == "__main__":
    main()
