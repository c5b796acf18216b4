"""Runs in the binary before anything else, so that no child process sees the bundled libraries.

The loader has read its search path by now, and this process keeps it.
"""

import os


def _restore_environment() -> None:
    os.environ.pop("LD_LIBRARY_PATH", None)
    if "LD_LIBRARY_PATH_ORIG" in os.environ:
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG")
    # With these, an agent that this one starts would take its search path to be set already.
    for name in [name for name in os.environ if name.startswith("_PYI_")]:
        del os.environ[name]


_restore_environment()
