import os
from pathlib import Path

import pytest

from zoo import presets


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which is not part of the repository."""
    if "WF_KERAS_DATA" not in os.environ:
        pytest.skip("WF_KERAS_DATA is not set")
    return Path(os.environ["WF_KERAS_DATA"])


def _require(checkpoint):
    """Skips a test that needs weights which can be neither found nor downloaded."""
    try:
        checkpoint.read()
    except ConnectionError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def imagenet_weights():
    _require(presets.TIMM_RESNET18)


@pytest.fixture(scope="session")
def dinov2_weights():
    _require(presets.DINOV2_SMALL)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WF_KERAS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def without_xla():
    """For tests that run many shapes once each, where compiling would take most of the time."""
    from wf_keras.ops.compilation import uncompiled

    with uncompiled():
        yield
