"""Redraw docs/images from the examples. Fetches the benchmark suite on first use."""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image  # comes with matplotlib

DOCS = Path(__file__).resolve().parent
IMAGES = {
    "explain": ["bounds", "contributions", "margins", "thresholds"],
    "against_adaboost": ["boosting"],
    "paper_figures": ["lacasse_figure1", "lacasse_figure2", "erratum_floor"],
}

with tempfile.TemporaryDirectory() as folder:
    for example, names in IMAGES.items():
        script = DOCS.parent / "examples" / f"{example}.py"
        subprocess.run([sys.executable, script, "--output", folder], check=True)
        for name in names:
            # A palette keeps the files small enough to commit.
            with Image.open(Path(folder) / f"{name}.png") as image:
                small = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
            small.save(DOCS / "images" / f"{name}.png", optimize=True)
