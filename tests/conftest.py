import os
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def test_data():
    """The folder with real corpora under data/ and expected outputs under reference/."""
    folder = os.environ.get("JAXERA_TEST_DATA")
    if not folder:
        pytest.skip("JAXERA_TEST_DATA is not set")
    return Path(folder)
