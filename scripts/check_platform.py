"""Exit with an error message on a platform for which requirements.lock has no wheels."""

import platform
import shutil
import sys

SUPPORTED_PLATFORMS = {("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "arm64")}

if (platform.system(), platform.machine()) not in SUPPORTED_PLATFORMS:
    sys.exit(
        f"The locked packages are not built for {platform.system()} on {platform.machine()}. Use "
        "Linux (on Windows, WSL) or a Mac with Apple silicon and a Python that is built for it."
    )
if not shutil.which(sys.argv[1]):
    sys.exit(
        f"The locked packages need {sys.argv[1]}, which is not on the PATH. Install it, or run "
        "`make ENV=conda`, which installs it."
    )
