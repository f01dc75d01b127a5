"""Run the README's example against an installed copy, outside the checkout and with no extras."""

import importlib.util
import re
from pathlib import Path

import cbound_sklearn

package = Path(cbound_sklearn.__file__).parent
assert "site-packages" in package.parts and (package / "py.typed").exists()
assert not any(map(importlib.util.find_spec, ("pandas", "matplotlib", "dask")))
names = {}
exec(
    re.search(r"```python\n(.*?)```", Path("README.md").read_text(encoding="utf-8"), re.S)[1], names
)
assert names["model"].certificate_.bound < 0.2
assert "<html" in names["model"].report().to_html()
