import subprocess
import sys

import pytest

SCRIPT = """
import os, pytest
from jaxera.storage import forks

forks.cores = lambda: 3
work = lambda item: (item, os.getpid())
assert forks.map_on_cores(work, range(7)) == list(map(work, range(7)))
forks.allow_forks()
items, processes = zip(*forks.map_on_cores(work, range(7)))
assert items == tuple(range(7)) and len(set(processes)) == 3
with pytest.raises(ZeroDivisionError):
    forks.map_on_cores(lambda item: 1 / (item - 1), range(7))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there does jaxera fork")
def test_forks_keep_the_order_and_hide_no_error():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
