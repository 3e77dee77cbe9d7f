"""Makes the unpacked wheel beside this file a Hermes folder plugin. Written by `jev-wasm install`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

from jev_wasm.hermes import register

__all__ = ["register"]
