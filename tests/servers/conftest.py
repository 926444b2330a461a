import shutil

import pytest

from tests.servers.programs import installed
from tests.servers.weights import write_other_weights


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder with two models of one size: smol.gguf and other.gguf."""
    folder = tmp_path_factory.mktemp("models")
    shutil.copyfile(installed("smollm2.gguf"), folder / "smol.gguf")
    write_other_weights(folder / "smol.gguf", folder / "other.gguf")
    yield folder
    shutil.rmtree(folder)
