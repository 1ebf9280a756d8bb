"""Records small files from `torch.save`, and the values of their tensors. Needs torch.

python -m tests.zoo.record_torch_files
"""

import collections
from pathlib import Path

import numpy as np

FIXTURE_DIRECTORY = Path(__file__).with_name("torch_files")


def create_state(torch):
    torch.manual_seed(0)
    state = torch.nn.BatchNorm1d(2).state_dict()  # An OrderedDict with a `_metadata` attribute.
    for dtype in ("float16", "bfloat16", "float32", "float64"):
        state[dtype] = (100 * torch.randn(2, 3)).to(getattr(torch, dtype))
    for dtype in ("int8", "int16", "int32", "int64"):
        state[dtype] = torch.tensor([-100, 0, 7], dtype=getattr(torch, dtype))
    for dtype in ("uint8", "uint16", "bool"):
        state[dtype] = torch.tensor([0, 1, 200]).to(getattr(torch, dtype))
    shared = torch.randn(2, 3, 4)
    state["shared"], state["permuted"] = shared, shared.permute(2, 0, 1)
    state["sliced"], state["expanded"] = shared[1, 1:, ::2], shared[0, 1].expand(3, 4)
    state["scalar"], state["empty"] = shared[1, 2, 3], torch.zeros(0, 3)
    state["negated"] = torch._neg_view(shared[0])
    state["parameter"] = torch.nn.Parameter(torch.randn(2))
    state["parameter_with_attribute"] = torch.nn.Parameter(torch.randn(2))
    state["tensor_with_attribute"] = torch.randn(2)
    state["parameter_with_attribute"].note = state["tensor_with_attribute"].note = "text"
    return state


def record_files():
    import torch

    FIXTURE_DIRECTORY.mkdir(exist_ok=True)
    state = create_state(torch)
    checkpoint = {
        "epoch": 196,
        "model_state": state,
        "optimizer_state": {"state": {0: {"momentum_buffer": torch.ones(2)}}, "lr": 0.1},
        "cfg": "TRAIN: {}",
        "plain": [b"bytes", bytearray(b"a"), {1}, 1j, collections.Counter([30]), None, 2**70],
        "torch": [torch.Size([2]), torch.device("cpu"), torch.float16, torch.eye(2).to_sparse()],
        "complex": torch.ones(1, dtype=torch.complex64),
    }
    expected = {key: x.detach().float().resolve_neg().numpy() for key, x in state.items()}
    np.savez_compressed(FIXTURE_DIRECTORY / "expected.npz", **expected)

    def save_file(name, content, **options):
        torch.save(content, FIXTURE_DIRECTORY / name, **options)

    save_file("zip.pyth", checkpoint)
    save_file("legacy.pyth", checkpoint, _use_new_zipfile_serialization=False)
    save_file("module.pt", torch.nn.ReLU())
    save_file("float8.pt", {"weight": torch.ones(2).to(torch.float8_e4m3fn)})
    torch.serialization.set_crc32_options(False)
    save_file("bare_without_crc.pt", {"float32": state["float32"]}, pickle_protocol=4)


if __name__ == "__main__":
    record_files()
