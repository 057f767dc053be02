from pathlib import Path

import pytest

from tests.parts import write_parts
from tests.tiny import mbtool


@pytest.fixture
def saved(photos):
    write_parts(Path("hole"), 5, "hole", 500)
    examples = ["--support", "good", "--support", "hole", "--unlabelled", "belt"]
    mbtool("predict", *photos, *examples, "--save", "parts")
    return "parts"
