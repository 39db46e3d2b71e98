"""What some operating systems lack, and the reasons for which tests are skipped there."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

IS_WINDOWS = sys.platform == "win32"


def _can_make_links():
    with tempfile.TemporaryDirectory() as folder, suppress(OSError):
        link = Path(folder, "link")
        link.symlink_to(folder)
        return link.is_symlink()  # Wine reports success, and makes nothing
    return False


def windows_lacks(feature):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {feature}")


CAN_MAKE_LINKS = _can_make_links()
needs_links = pytest.mark.skipif(
    not CAN_MAKE_LINKS, reason="Wine has no symbolic links, and Windows only with a privilege"
)
