import os

import pytest
from support import ROOT, SANITIZED


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where a module's jobs run. It has the datasets data/train and data/val."""
    from framework_support import pack_splits

    if SANITIZED:
        pytest.skip("the frameworks are run without sanitizers")
    return pack_splits(tmp_path_factory.mktemp("job"))


@pytest.fixture(scope="module", autouse=True)
def _support_for_programs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT / "tests/python/support"), prepend=os.pathsep)
        yield
