"""Records timm's own logits for a frame of the sample clip. Needs timm and torch.

python tests/zoo/record_timm_logits.py
"""

from pathlib import Path

import numpy as np
import timm
import torch

import zoo
from wf_keras import video

if __name__ == "__main__":
    photo = video.read(zoo.sample("stairs.mp4"), length=1).frames[0, 8:232, 48:272]
    logits = {}
    for name in ("resnet18", "resnet50"):
        model = timm.create_model(f"{name}.a1_in1k", pretrained=True).eval()
        scaled = (photo / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
        with torch.inference_mode():
            logits[name] = model(torch.tensor(scaled).float().permute(2, 0, 1)[None])[0].numpy()
    np.savez_compressed(Path(__file__).with_name("timm_logits.npz"), photo=photo, **logits)
