"""Where the real loan and census files are. They are read in place and are not part of the project."""

import os
from pathlib import Path

REAL = Path(os.environ.get("PROXYGAP_REAL") or Path(__file__).parents[2] / "shared" / "real")
