"""Other projects' client libraries, each in a virtual environment of its own."""

import subprocess
import sys

from dev.programs import ROOT


def client_python(name, *requirements):
    """Returns the Python of `.tools/NAME`, which gets the requirements on first use and whenever they change."""
    venv = ROOT / ".tools" / name
    installed, wanted = venv / "installed", "\n".join(requirements)
    if not installed.exists() or installed.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", *requirements], check=True)
        installed.write_text(wanted)
    return venv / "bin/python"
