"""Conversion of hybrid log-gamma (HLG) pixels to 8-bit sRGB, by ITU-R BT.2100 and BT.2408."""

import functools

import cv2
import numpy as np

# BT.2100, Table 5: the OETF's constants, and the system gamma of a 1,000 cd/m² display.
_A, _B, _C = 0.17883277, 0.28466892, 0.55991073
_SYSTEM_GAMMA = 1.2
# Peak luminance relative to BT.2408's reference white, which is 203 cd/m² or a signal of 75%.
_PEAK = 1000 / 203
# Relative luminance above which highlights are compressed, since clipping would erase them.
_KNEE = 0.8
_BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
_BT709_LUMINANCE = np.array([[0.2126, 0.7152, 0.0722]])
_BT2020_TO_BT709 = np.array(
    [
        [1.660491, -0.587641, -0.072850],
        [-0.124550, 1.132900, -0.008349],
        [-0.018151, -0.100579, 1.118730],
    ]
)
_MAX_CODE = 2**16 - 1
# The value of a 100% signal when FFmpeg converts YUV to 16-bit RGB.
_PEAK_SIGNAL_CODE = 255 << 8


def convert_hlg_to_srgb(signal: np.ndarray, is_bt2020: bool = True) -> np.ndarray:
    """Converts a frame of FFmpeg's uint16 HLG RGB, with BT.2020 or else BT.709 primaries."""
    inverse_oetf, srgb_encoding = _build_lookup_tables()
    scene_light = cv2.LUT(signal, inverse_oetf)
    luminance = cv2.transform(scene_light, _BT2020_LUMINANCE if is_bt2020 else _BT709_LUMINANCE)
    if is_bt2020:
        scene_light = cv2.transform(scene_light, _BT2020_TO_BT709)
    ootf_gain = cv2.cvtColor(luminance ** (_SYSTEM_GAMMA - 1), cv2.COLOR_GRAY2RGB)
    # The saturating cast to uint16 clips out-of-gamut colors.
    display_light = cv2.multiply(scene_light, ootf_gain, scale=_MAX_CODE, dtype=cv2.CV_16U)
    return cv2.LUT(display_light, srgb_encoding)


@functools.cache
def _build_lookup_tables() -> tuple[np.ndarray, np.ndarray]:
    """Returns the uint16-indexed tables of signal to scene light, and display light to sRGB."""
    values = np.linspace(0, 1, _MAX_CODE + 1)
    signal = values * _MAX_CODE / _PEAK_SIGNAL_CODE
    scene_light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - _C) / _A) + _B) / 12)
    highlights = np.maximum(values * _PEAK - _KNEE, 0)
    linear = np.minimum(values * _PEAK, _KNEE) + highlights / (1 + highlights / (1 - _KNEE))
    srgb = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return scene_light.astype(np.float32), np.rint(255 * srgb).astype(np.uint8)
