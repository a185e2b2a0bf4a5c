"""XFeat and LighterGlue over the town's clicks, as a whole process: tables in, table out."""

from __future__ import annotations

import sys
from pathlib import Path

from benchmarks.baselines import XFeat
from benchmarks.field import TOWN, run
from mopt_ros.files.results import write_fixes

if __name__ == "__main__":
    write_fixes(Path(sys.argv[2]), run(Path(sys.argv[1]), TOWN, XFeat)[0].fixes)
