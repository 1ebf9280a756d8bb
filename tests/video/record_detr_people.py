"""Records the people that `transformers` detects in a sample frame. Needs torch and transformers.

python -m tests.video.record_detr_people
"""

import re
from pathlib import Path

import cv2
import numpy as np

RECORD_PATH = Path(__file__).with_name("detr_people.npz")
# Each crop of the frame, and the height and width at which the network runs it.
CROPS = {
    "landscape": (np.s_[:, :], (400, 533)),
    "portrait": (np.s_[:, :135], (616, 346)),
    "wide": (np.s_[50:230], (346, 616)),
}

# The checkpoint has timm's backbone names. timm needs torchvision, so this uses the equivalent
# ResNet of transformers.
_RENAMES = (
    (r"model\.conv1\.", "model.embedder.embedder.convolution."),
    (r"model\.bn1\.", "model.embedder.embedder.normalization."),
    (r"layer(\d)\.", lambda match: f"encoder.stages.{int(match[1]) - 1}.layers."),
    (r"conv(\d)\.", lambda match: f"layer.{int(match[1]) - 1}.convolution."),
    (r"bn(\d)\.", lambda match: f"layer.{int(match[1]) - 1}.normalization."),
    (r"downsample\.0\.", "shortcut.convolution."),
    (r"downsample\.1\.", "shortcut.normalization."),
)


def rename_key(key):
    for pattern, replacement in _RENAMES:
        key = re.sub(pattern, replacement, key)
    return key


def record_people():
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    import zoo
    from wf_keras import video
    from wf_keras.video.detection import REPOSITORY, REVISION

    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    weights = {rename_key(key): x for key, x in weights.items() if "num_batches" not in key}
    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
    model, report = DetrForObjectDetection.from_pretrained(
        None, config=config, state_dict=weights, output_loading_info=True
    )
    assert not report["missing_keys"]

    # The frame is stored too, because decoders differ in their conversion to RGB.
    record = {"frame": video.read(zoo.sample("push.mp4"), length=1).frames[0]}
    for name, (crop, size) in CROPS.items():
        frame = record["frame"][crop]
        pixels = (cv2.resize(frame, size[::-1]) / 255 - [0.485, 0.456, 0.406]) / [
            0.229,
            0.224,
            0.225,
        ]
        with torch.inference_mode():
            outputs = model.eval()(torch.tensor(pixels).float().permute(2, 0, 1)[None])
        scores = outputs.logits[0].softmax(-1)[:, 1].numpy()
        boxes = outputs.pred_boxes[0].numpy()
        boxes = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])
        record[name] = np.column_stack([boxes, scores])[scores >= 0.3]
    np.savez_compressed(RECORD_PATH, **record)


if __name__ == "__main__":
    record_people()
