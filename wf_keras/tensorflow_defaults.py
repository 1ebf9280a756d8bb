"""Settings that TensorFlow reads only from the environment. The user's own values stay."""

import os

import numpy as np


def apply() -> None:
    """Sets the default allocator and oneDNN environment variables, which TensorFlow reads once."""
    # By default TensorFlow reserves nearly all of each GPU's memory.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

    # Without a pool, each large tensor goes back to the system, and fresh pages cost six times a
    # pass over them. This is the allocator that TensorFlow always uses on a GPU.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(1 << 30))  # Otherwise 64 GB.

    # Without AVX-512, oneDNN convolves a batch of one with a kernel that is 100 times slower.
    lacking = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("not found", [])
    if {"AVX512F", "X86_V4"} & set(lacking):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
