"""Makes `angiolift` importable in a downloaded bundle, where nothing is installed."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))
