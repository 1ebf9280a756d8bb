"""A directory of numbered frames as a video source."""

import functools
from pathlib import Path

from wf_keras.video.clip import DEFAULT_RATE
from wf_keras.video.cover_images import select_frames
from wf_keras.video.photos import PHOTO_SUFFIXES, Timeline, read_photo


class FrameFolder:
    """The frames of a directory in numeric order (2 before 10), without cover images."""

    rate = DEFAULT_RATE

    def __init__(self, path: Path) -> None:
        photos = (file for file in path.iterdir() if file.suffix.lower() in PHOTO_SUFFIXES)
        visible = [file for file in photos if not file.name.startswith(".")]
        if not visible:
            raise ValueError(f"{path} is a directory with no frames (such as 1.jpg, 2.jpg) in it.")
        self._files = select_frames(visible)
        self.size = read_photo(self._files[0]).shape[:2]
        self.stated_duration = self.last_time()

    def last_time(self) -> float:
        return (len(self._files) - 1) / self.rate

    def timeline(self, start: float) -> Timeline:
        for index, file in enumerate(self._files):
            yield index / self.rate, functools.partial(read_photo, file)

    def close(self) -> None:
        """Nothing stays open between reads."""
