"""Print the newest Python on this machine, if it is newer than the one running this."""

import os
import re
import subprocess
import sys
from pathlib import Path

pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
folders = [*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")]
found = []
for path in (path for folder in folders for path in folder.glob("python3.*")):
    version = re.fullmatch(r"python3\.(\d+)", path.name)
    # A version manager's shim can exist and still refuse to run.
    if version and int(version[1]) > sys.version_info.minor:
        probe = subprocess.run([path, "-c", "import ensurepip, ssl"], capture_output=True)
        found += [(int(version[1]), str(path))] * (probe.returncode == 0)
print(max(found)[1] if found else "")
