"""Stores what the `transformers` library's DINOv2 makes of a frame of the sample clip."""

from pathlib import Path

import numpy as np

import zoo
from wf_keras import video
from zoo.presets import DINOV2_SMALL

PATH = Path(__file__).with_name("dinov2_tokens.npz")

if __name__ == "__main__":
    import torch
    import transformers

    frame = video.read(zoo.sample("push.mp4")).frames[0, :224:4, :280:4]
    model = transformers.AutoModel.from_pretrained(
        DINOV2_SMALL.repository, revision=DINOV2_SMALL.revision
    )
    pixels = (frame / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        tokens = model(torch.tensor(pixels).float().permute(2, 0, 1)[None]).last_hidden_state
    np.savez_compressed(PATH, frame=frame, tokens=tokens[0].numpy())
