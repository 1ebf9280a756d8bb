"""Classifying whole recordings and videos, one or many, or moment by moment."""

import dataclasses
import itertools
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from wf_keras import covering, events, layers, preprocessing
from wf_keras.gaze_names import GAZES
from wf_keras.layers import checks
from wf_keras.layers.metadata import is_multi_label, labels_of, settings_of
from wf_keras.preprocessing import MAX_CLIPS, Source
from wf_keras.scoring import Row, scored

Span = tuple[float | None, float | None]

THRESHOLD = 0.5
"""The probability from which a multi-label model gives a label."""


@dataclasses.dataclass(frozen=True)
class Prediction:
    """What a model makes of a file, or of one moment.

    Attributes:
        scores: The probability of each label, in the model's order.
        multi_label: Whether each label is scored on its own, so that any number may apply.
    """

    scores: dict[str, float]
    multi_label: bool = False

    @property
    def label(self) -> str:
        """The most probable label."""
        return max(self.scores, key=self.scores.__getitem__)

    @property
    def probability(self) -> float:
        """The probability of that label."""
        return self.scores[self.label]

    @property
    def labels(self) -> tuple[str, ...]:
        """`label` alone, or from a multi-label model all that reach `THRESHOLD`, best first."""
        if not self.multi_label:
            return (self.label,)
        ranked = sorted(self.scores, key=self.scores.__getitem__, reverse=True)
        return tuple(label for label in ranked if self.scores[label] >= THRESHOLD)


@dataclasses.dataclass(frozen=True)
class Moment:
    """One window or clip of a timeline.

    Attributes:
        start: Seconds from the start of the first window, or from the first frame.
        end: Likewise.
        events: How many events the window has. `None` for a clip.
        prediction: `None` for a window with no events.
    """

    start: float
    end: float
    events: int | None
    prediction: Prediction | None


def predict(
    model: keras.Model,
    source: Source,
    gaze: str | None = None,
    start: float | None = None,
    end: float | None = None,
    **options: Any,
) -> Prediction:
    """Classifies a recording or a video, from the rows that `preprocess` makes of it.

    Clips are averaged. So are windows, each weighted by its number of events, so that a last
    sliver or a quiet spell counts for little. A multi-label model gives each label its highest
    score instead, because a label applies if it does anywhere. Memory does not grow with length.

    Args:
        model: A classifier with an `EventSettings` or `ClipSettings` layer.
        source: A `Recording`, a `Stream`, a `Clip`, or a path.
        gaze: For a video model, another gaze than its own.
        start: Seconds after the first frame or event at which to begin.
        end: Seconds before which to stop.
        **options: For a video model, `clips`, as in `preprocess`. For an event model, `sensor`,
            `columns` and `time_unit`, as in `events.read`, and options of `events.windows`, such
            as `overlap`. The model sees a `region` as if it were the whole sensor.
    """
    [result] = predict_each(model, [source], gaze, spans=[(start, end)], **options)
    if isinstance(result, Exception):
        raise result
    return result


def predict_each(
    model: keras.Model,
    sources: Iterable[Source],
    gaze: str | None = None,
    *,
    spans: Sequence[Span] | None = None,
    **options: Any,
) -> Iterator[Prediction | ValueError | OSError]:
    """Classifies many sources as `predict` does, with batches that reach across them.

    Args:
        model: See `predict`.
        sources: Any iterable. It is read only a batch ahead.
        gaze: See `predict`.
        spans: Optionally, `(start, end)` for each source.
        **options: See `predict`.

    Returns:
        An iterator with, for each source in order, its `Prediction` or the error that reading it
        gave. A mistake in the other arguments is raised at once.
    """
    if isinstance(sources, str | os.PathLike):
        raise ValueError(f"`sources` must be a list of paths. Received: {sources=}")
    check_options(model, gaze, options)
    as_prediction, multi_label = _predictor(model), is_multi_label(model)

    def items() -> Iterator[tuple[Any, Row | None]]:
        """Yields each source's rows with their weights, then its error or `None` with no row."""
        whole = itertools.repeat((None, None))
        for source, span in zip(sources, spans or whole, strict=bool(spans)):
            try:
                yield from _weighted_rows(model, source, span, gaze, options)
            except (ValueError, OSError) as error:
                traceback.clear_frames(error.__traceback__)  # They hold what was read so far.
                yield error, None
            else:
                yield None, None

    def results() -> Iterator[Prediction | ValueError | OSError]:
        tally = ScoreAccumulator()
        for tag, scores in scored(model, items()):
            if scores is not None:
                tally.add(tag, scores)
                continue
            yield tag or as_prediction(tally.highest() if multi_label else tally.mean())
            tally = ScoreAccumulator()

    return results()


def timeline(
    model: keras.Model, source: Source, gaze: str | None = None, **options: Any
) -> Iterator[Moment]:
    """Classifies each window of a recording, or each clip of a video, in order.

    See `predict` for the arguments. A video model takes `overlap`, and not `clips`.
    """
    check_options(model, gaze, options, for_timeline=True)
    settings, as_prediction = settings_of(model), _predictor(model)
    if isinstance(settings, layers.ClipSettings):
        moments = _clip_moments(settings, source, gaze, options)
    else:
        moments = _window_moments(settings, source, options)
    for moment, scores in scored(model, moments):
        if scores is None:
            yield moment
        else:
            yield dataclasses.replace(moment, prediction=as_prediction(scores))


def check_options(
    model: keras.Model, gaze: str | None, options: dict[str, Any], for_timeline: bool = False
) -> None:
    """Refuses what would fail for every source, before any is read."""
    settings = settings_of(model)
    labels_of(model)
    if isinstance(settings, layers.EventSettings):
        preprocessing.check_no_gaze(model, gaze)
        if "clips" in options:
            raise ValueError(
                f"'{model.name}' is an event model, and sees every window. "
                f"Received: clips={options['clips']}"
            )
        nothing = events.Recording(np.empty(0, events.EVENT_DTYPE), 1, 1)
        preprocessing.event_windows(settings, nothing, **_divided(options)[1])
        return
    checks.check_choice("gaze", gaze or settings.gaze, GAZES)
    own = "overlap" if for_timeline else "clips"
    if others := {name: value for name, value in options.items() if name != own}:
        raise ValueError(
            f"'{model.name}' is a video model, which takes `clips` for a whole video and `overlap` "
            f"for a timeline, and no event options. Received: {others}"
        )
    checks.check_counts(clips=options.get("clips", MAX_CLIPS))


class ScoreAccumulator:
    """Sums up one source's rows, in constant memory."""

    def __init__(self) -> None:
        self._total: Any = 0.0
        self._weight = 0
        self._highest_by_magnitude: dict[int, np.ndarray] = {}

    def add(self, weight: int, scores: np.ndarray) -> None:
        self._total += weight * scores.astype("float64")
        self._weight += weight
        highest = self._highest_by_magnitude.get(weight.bit_length(), scores)
        self._highest_by_magnitude[weight.bit_length()] = np.maximum(highest, scores)

    def mean(self) -> np.ndarray:
        return self._total / self._weight

    def highest(self) -> np.ndarray:
        """Ignores a window with under about a tenth of the busiest one's events, as noise."""
        least = max(self._highest_by_magnitude) - 3
        return np.max([s for size, s in self._highest_by_magnitude.items() if size >= least], 0)


def _predictor(model: keras.Model) -> Callable[[np.ndarray], Prediction]:
    labels, multi_label = labels_of(model), is_multi_label(model)

    def as_prediction(scores: np.ndarray) -> Prediction:
        if not np.isfinite(scores).all():
            raise ValueError(f"'{model.name}' gives NaN or infinite scores: check its weights.")
        return Prediction(dict(zip(labels, scores.tolist(), strict=True)), multi_label)

    return as_prediction


def _divided(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the options for reading events, and those for cutting them into windows."""
    reading = preprocessing.reading_options(options)
    return reading, {name: value for name, value in options.items() if name not in reading}


def _weighted_rows(
    model: keras.Model, source: Source, span: Span, gaze: str | None, options: dict[str, Any]
) -> Iterator[tuple[int, Row]]:
    settings = settings_of(model)
    if isinstance(settings, layers.ClipSettings):
        clips = options.get("clips", MAX_CLIPS)
        for clip in covering.covering_clips(settings, source, *span, clips):
            yield 1, preprocessing.clip_batch(settings, clip, gaze)
        return
    reading, windowing = _divided(options)
    recording = preprocessing.open_recording(source, *span, settings.reader_defaults, **reading)
    for window in preprocessing.filled_windows(settings, recording, **windowing):
        row = preprocessing.event_batch(settings, recording, [window], options.get("region"))
        yield len(window.events), row


def _clip_moments(
    settings: layers.ClipSettings, source: Source, gaze: str | None, options: dict[str, Any]
) -> Iterator[tuple[Moment, Row | None]]:
    for clip in covering.consecutive_clips(settings, source, **options):
        start, end = (
            round(float(t), 6) for t in clip.times[[0, -1]] + [0, 1 / settings.frame_rate]
        )
        yield Moment(start, end, None, None), preprocessing.clip_batch(settings, clip, gaze)


def _window_moments(
    settings: layers.EventSettings, source: Source, options: dict[str, Any]
) -> Iterator[tuple[Moment, Row | None]]:
    reading, windowing = _divided(options)
    recording = preprocessing.open_recording(source, defaults=settings.reader_defaults, **reading)
    origin = None
    for window in preprocessing.event_windows(settings, recording, **windowing):
        origin = window.start if origin is None else origin
        start, end = ((time - origin) / 1e6 for time in (window.start, window.end))
        row = None
        if count := len(window.events):
            row = preprocessing.event_batch(settings, recording, [window], options.get("region"))
        yield Moment(start, end, count, None), row
    if origin is None:
        raise preprocessing.no_events(source)
