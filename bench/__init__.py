"""Speed, as ratios between things measured in turns within one run."""

import sys
from pathlib import Path

# The benchmarks start the same real processes as the tests do.
sys.path.append(str(Path(__file__).parent.parent / "tests"))
