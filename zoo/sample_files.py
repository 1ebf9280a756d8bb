"""The real files that come with the package. `samples/README.md` has their credit."""

from pathlib import Path

_FOLDER = Path(__file__).parent / "samples"


def sample(name: str) -> Path:
    """Returns the path of `"digit_0.bin"` to `"digit_9.bin"`, `"stairs.mp4"` or `"push.mp4"`."""
    names = sorted(path.name for path in _FOLDER.iterdir() if path.suffix != ".md")
    if name not in names:
        raise ValueError(f"The samples are {', '.join(names)}. Received: name={name!r}")
    return _FOLDER / name
