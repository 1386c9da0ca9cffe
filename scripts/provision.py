"""Finding, or else installing, what the checks need beyond the pinned Python packages."""

import base64
import hashlib
import os
import shutil
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from tools import (
    AXE,
    AXE_VERSION,
    PLAYWRIGHT,
    TOOLS,
    find_chromium,
    find_compose,
    find_firefox,
    find_headless_shell,
    find_npm,
    find_old_python,
    find_pgbouncer,
    find_postgres,
    find_seaweedfs,
)
from venvs import Venv, run, say

TORCH = "2.13.0"
OXLINT = "1.89.0"
AXE_SHA512 = (
    "FHfa+lmNjQZfJz1q8wKqIDwC6DExcHt/pkjNQb09a3NPjCKg2rhu5qb2S4r76ASyFNNtuFooJpZe37OgudVGtQ=="
)
DRAW = "import mujoco as m; m.Renderer(m.MjModel.from_xml_string('<mujoco/>'), 8, 8).close()"


def provision(venv: Venv) -> None:
    """Exits with every cure if a library is missing, and in CI also if a program is."""
    programs = [chromium(venv), firefox(), postgres(), pgbouncer(), seaweedfs(), compose(), axe()]
    programs.append(old_python())
    libraries = [headless_gl(venv), torch(venv), box2d(venv)]
    cures = "".join(f"\n  - {cure}" for cure in programs + libraries if cure)
    if any(libraries) or (cures and os.environ.get("CI")):
        sys.exit(f"The full tests cannot run yet (--quick needs none of this):{cures}")
    if cures:
        say(f"Tests that need a missing program will be skipped. To run them:{cures}")


def oxlint(venv: Venv) -> Path:
    """Its makers' npm package where a recent Node.js can run that; else a wheel of their binary."""
    folder = TOOLS / f"oxlint-{OXLINT}"
    official, wheel = folder / "node_modules/.bin/oxlint", venv.bin / "oxlint"
    if not folder.exists() and (npm := shutil.which("npm")):
        say(f"Installing oxlint {OXLINT} into .tools")
        run(npm, "install", "--silent", "--ignore-scripts", "--prefix", folder, f"oxlint@{OXLINT}")
    if official.exists() and run(official, "--version", quiet=True):
        return official
    if not venv.has("oxlint", OXLINT):
        say(f"Installing oxlint {OXLINT} into {venv.folder.name}")
        venv.pip(f"oxlint=={OXLINT}")
    return wheel


def chromium(venv: Venv) -> str | None:
    if "CHROMIUM" in os.environ:
        return None if find_chromium() else "CHROMIUM names no program. Correct or unset it."
    if not find_headless_shell():
        apt("chromium-headless-shell")
    if not find_chromium() and not (apt("chromium") and find_chromium()):
        say("Installing Playwright's Chromium into .tools")
        command = ("install", "--no-shell", "chromium")
        run(venv.bin / "playwright", *command, env={"PLAYWRIGHT_BROWSERS_PATH": str(PLAYWRIGHT)})
    return None if find_chromium() else "Install Chromium or Chrome, or set CHROMIUM to its path."


def firefox() -> str | None:
    # Firefox decodes H.264 with the system's ffmpeg libraries.
    if find_firefox() or (apt("firefox-esr", "ffmpeg") and find_firefox()):
        return None
    return "Install Firefox, and put `firefox` or `firefox-esr` on the PATH."


def postgres() -> str | None:
    if "POSTGRES_BIN" in os.environ:
        return None if find_postgres() else "POSTGRES_BIN has no `postgres`. Correct or unset it."
    if find_postgres() or ((apt("postgresql") or conda("postgresql")) and find_postgres()):
        return None
    return "Install the PostgreSQL server, or set POSTGRES_BIN to the folder of its programs."


def pgbouncer() -> str | None:
    if find_pgbouncer() or (apt("pgbouncer") and find_pgbouncer()):
        return None
    return "Install PgBouncer, and put `pgbouncer` on the PATH."


def seaweedfs() -> str | None:
    if find_seaweedfs() or (conda("seaweedfs") and find_seaweedfs()):
        return None
    return "Put SeaweedFS's `weed` on the PATH, or micromamba, which fetches it from conda-forge."


def compose() -> str | None:
    if find_compose() or (conda("docker-compose") and find_compose()):
        return None
    return "Put `docker-compose` on the PATH, or micromamba, which fetches it from conda-forge."


def old_python() -> str | None:
    if find_old_python() or (conda("python=3.10") and find_old_python()):
        return None
    return "Put micromamba on the PATH, which fetches Python 3.10 from conda-forge."


def headless_gl(venv: Venv) -> str | None:
    def draws() -> bool:
        return any(venv.can(DRAW, MUJOCO_GL=name) for name in ("egl", "osmesa"))

    if sys.platform != "linux" or draws():
        return None
    if apt("libegl1", "libgl1", "libgl1-mesa-dri", "libosmesa6") and draws():
        return None
    return "Install Mesa's EGL or OSMesa library, so that MuJoCo can draw without a display."


def axe() -> str | None:
    if AXE.exists():
        return None
    if not find_npm() and not apt("npm"):
        conda("nodejs")
    if not (npm := find_npm()):
        return "Install Node.js: its npm fetches axe-core."
    say(f"Fetching axe-core {AXE_VERSION} into .tools")
    path = os.pathsep.join([str(npm.parent), *os.get_exec_path()])  # npm needs its node
    with tempfile.TemporaryDirectory() as folder:
        options = ("--loglevel=error", f"--pack-destination={folder}")
        if not run(npm, "pack", f"axe-core@{AXE_VERSION}", *options, env={"PATH": path}):
            return "npm could not fetch axe-core. See its message above."
        return unpack_axe(next(Path(folder).iterdir()))


def unpack_axe(package: Path) -> str | None:
    if hashlib.sha512(package.read_bytes()).digest() != base64.b64decode(AXE_SHA512):
        return "axe-core does not match its pinned checksum. Check npm's registry setting."
    with tarfile.open(package) as archive:
        script = archive.extractfile("package/axe.min.js")
        assert script  # the checksum vouches for it
        AXE.parent.mkdir(parents=True, exist_ok=True)
        AXE.write_bytes(script.read())
    return None


def box2d(venv: Venv) -> str | None:
    if venv.can("import Box2D"):
        return None
    return "Box2D has no wheel here. Use Python 3.11 to 3.13, on x86-64 or macOS."


def torch(venv: Venv) -> str | None:
    if venv.has("torch", TORCH):
        return None
    # The default build for Linux brings several GB of CUDA, so it is the last resort.
    say(f"Installing PyTorch {TORCH}, the CPU build")
    wanted = f"torch=={TORCH}"
    if venv.pip(f"{wanted}+cpu", quiet=True) or venv.uv("--torch-backend", "cpu", wanted):
        return None
    say("The CPU build is out of reach; installing the default build")
    return None if venv.pip(wanted) else f"Install {wanted} into {venv.folder.name}."


def apt(*packages: str) -> bool:
    if not shutil.which("apt-get") or (root := as_root()) is None:
        return False
    say(f"Installing with apt: {' '.join(packages)}")
    command = (*root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq")
    run(*command, "update")  # one dead source fails this, and the install may still work
    return run(*command, "install", "--no-install-recommends", *packages)


@cache
def as_root() -> tuple[str, ...] | None:
    """What to put before a command to run it as root; None where we may not."""
    if os.geteuid() == 0:
        return ()
    if not shutil.which("sudo"):
        return None
    say("Asking sudo for the right to install system packages")
    return ("sudo",) if run("sudo", *([] if sys.stdin.isatty() else ["-n"]), "true") else None


def conda(package: str) -> bool:
    if not shutil.which("micromamba"):
        return False
    say(f"Installing {package} from conda-forge into .tools")
    channel = ("--override-channels", "--channel", "conda-forge")
    return run(
        "micromamba",
        "create",
        "-qy",
        "--prefix",
        TOOLS / package.partition("=")[0],
        *channel,
        package,
    )
