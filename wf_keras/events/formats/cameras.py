"""The sensor's size, from what a header says."""

import re

# (height, width) by a pattern for the model's name, or for Prophesee's number for the board.
_MODELS = {
    r"davis ?240": (180, 240),
    r"davis ?346": (260, 346),
    r"davis ?640|dvxplorer(?![\W_]?lite)": (480, 640),
    r"(?:dvs|tmpdiff|davis) ?128(?!\d)": (128, 128),
    r"genx320": (320, 320),
    r"imx6[34]7": (512, 640),
    r"imx6[34]6|gen4|generation\W+4\.|system_id\W+(?:30|31|32|39|48|49|50)\b": (720, 1280),
    r"gen3|generation\W+3\.|system_id\W+(?:21|35|40|41)\b": (480, 640),
}


def stated_size(header: str) -> tuple[int, int] | None:
    """`(height, width)` from words such as "geometry 640x480" or "height=480;width=640"."""
    header = header.lower()
    height, width = (
        re.search(rf"\b(?:sensor_)?{side}[ \t:=]+([1-9]\d*)", header)
        for side in ("height", "width")
    )
    if height and width:
        return int(height[1]), int(width[1])
    if geometry := re.search(r"\bgeometry[ \t:=]+([1-9]\d*) ?[x,] ?([1-9]\d*)", header):
        return int(geometry[2]), int(geometry[1])
    return None


def model_size(header: str) -> tuple[int, int] | None:
    """`(height, width)` of the camera model that a header names."""
    header = header.lower()
    return next((size for model, size in _MODELS.items() if re.search(model, header)), None)
