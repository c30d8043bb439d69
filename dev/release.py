"""Builds a release's wheel and chart. The package's `__version__` is the version of both, and the image's tag."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from dev.programs import ROOT, program
from webhook import __version__
from webhook.install.webhooks import NAME


def package_chart(image: str, folder: Path) -> None:
    """Writes the chart's archive into the folder. Its values name the published image, so that it installs as it is."""
    with tempfile.TemporaryDirectory() as scratch:
        chart = shutil.copytree(ROOT / "deploy/helm" / NAME, Path(scratch, NAME))
        values = chart / "values.yaml"
        values.write_text(values.read_text().replace(f"repository: {NAME}\n", f"repository: {image}\n", 1))
        subprocess.run([program("helm"), "package", chart, "--destination", folder], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tag", required=True, help="The git tag, which must be v and the package's version.")
    parser.add_argument("--image", required=True, help="The image's repository, without a tag.")
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    arguments = parser.parse_args()
    if arguments.tag != f"v{__version__}":
        sys.exit(
            f"The tag is {arguments.tag!r}, but webhook/__init__.py has version {__version__}. Change one of them."
        )
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", arguments.output, ROOT], check=True
    )
    package_chart(arguments.image, arguments.output)


if __name__ == "__main__":
    main()
