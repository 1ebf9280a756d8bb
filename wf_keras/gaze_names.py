"""The names of the eye movements, for layers, `video.gaze` and the command alike."""

from typing import Literal, get_args

GazeName = Literal["none", "stabilization", "pursuit", "fixation", "pursuit_fixation", "saccades"]
GAZES: tuple[str, ...] = get_args(GazeName)
