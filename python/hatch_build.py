"""
Puts the C part into a wheel. For pip it is compiled here, for hosts like this one. With
HUTCH_WHEEL_FROM it is taken from that finished Meson build, as packaging/wheel/make-wheel does.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Library(NamedTuple):
    pkg_config: str  # "-" if Meson finds it otherwise
    debian: str
    upstream: str


LISTING = (Path(__file__).parents[1] / "packaging/libraries").read_text("utf-8").splitlines()
LIBRARIES = [Library(*line.split()[:3]) for line in LISTING if not line.startswith("#")]
GLIBC = Library("-", "libc6-dev", "glibc")  # the static programs hold it
# They run in sandboxes that show only /usr, and libcurl knows where its host keeps certificates.
USES_HOST_LIBRARIES = {"hutch-remote", "hutch-image"}
PART_OF_GLIBC = re.compile(r"(ld-linux.*|ld64|lib(c|m|dl|rt|pthread|resolv))\.so")
LAUNCHER = "#!python\nfrom hutch.__main__ import main\n\nmain()\n"


def succeeds(*argv: str, source: str = "") -> bool:
    try:
        return (
            subprocess.run(argv, input=source.encode(), capture_output=True, check=False).returncode
            == 0
        )
    except OSError:
        return False


def check_requirements() -> None:
    if sys.platform != "linux":
        raise SystemExit("hutch's wheel can be built only on Linux")
    compiler = shlex.split(os.environ.get("CC", "cc"))
    link = [*compiler, "-static-pie", "-xc", "-", "-o", os.devnull]
    pkg_config = os.environ.get("PKG_CONFIG", "pkg-config")
    found = {
        "a C compiler": succeeds(*compiler, "--version"),
        "the static C library": succeeds(*link, source="int main(void) { return 0; }"),
        "pkg-config": succeeds(pkg_config, "--version"),
        **{name: succeeds(pkg_config, "--exists", name) for name, *_ in LIBRARIES if name != "-"},
    }
    if all(found.values()):
        return
    packages = " ".join(sorted({library.debian for library in LIBRARIES}))
    raise SystemExit(
        f"cannot build hutch without: {', '.join(name for name in found if not found[name])}\n"
        f"  The build needs: {', '.join(found)}\n"
        f"  fix: on Debian or Ubuntu, sudo apt-get install gcc libc6-dev pkg-config {packages}"
    )


def output(*argv: str | Path) -> str:
    return subprocess.check_output(argv, text=True, env={**os.environ, "LC_ALL": "C"})


def compile_in(build: Path, source: str) -> Path:
    check_requirements()
    meson = [sys.executable, "-m", "mesonbuild.mesonmain"]
    options = [
        "-Ddebug=false",
        "-Dman=disabled",
        "-Dc_link_args=-s " + os.environ.get("LDFLAGS", ""),
    ]
    subprocess.run([*meson, "setup", build, source, *options], check=True)
    subprocess.run([*meson, "compile", "-C", build], check=True)
    return build


def collect(bundle: Path, build: Path) -> None:
    bundle.mkdir()
    shutil.copy(build / "libhutch.so", bundle)
    for target in json.loads((build / "meson-info/intro-targets.json").read_text("utf-8")):
        if target["type"] == "executable" and target["installed"]:
            shutil.copy(target["filename"][0], bundle)


def is_dynamic(file: Path) -> bool:
    return "(NEEDED)" in output("readelf", "--dynamic", file)


def foreign_libraries(file: Path) -> dict[str, str]:
    """The path of each library that the file loads, but for the C library's parts."""
    loaded = re.findall(r"^\s*(\S+) => (/.*) \(0x", output("ldd", file), re.MULTILINE)
    return {name: path for name, path in loaded if not PART_OF_GLIBC.match(name)}


def carry_libraries(bundle: Path) -> list[str]:
    """
    Returns the paths of the originals. The copies get names of their own. Otherwise the process
    would use our zlib for Python's `zlib` module or the other way round, whichever came first.
    """
    files = [file for file in bundle.iterdir() if file.name not in USES_HOST_LIBRARIES]
    files = [file for file in files if is_dynamic(file)]
    libraries = {name: path for file in files for name, path in foreign_libraries(file).items()}
    own_names = {name: name.replace(".so", "-hutch.so", 1) for name in libraries}
    for name, path in libraries.items():
        files.append(Path(shutil.copyfile(path, bundle / own_names[name])))
        output("patchelf", "--set-soname", own_names[name], files[-1])
    for file in files:
        needed = [
            name for name in output("patchelf", "--print-needed", file).split() if name in libraries
        ]
        for name in needed:
            output("patchelf", "--replace-needed", name, own_names[name], file)
        if needed:
            output("patchelf", "--set-rpath", "$ORIGIN", file)
    return list(libraries.values())


def packages_of(paths: list[str]) -> list[Library]:
    """The libraries that ours load in turn, as far as dpkg knows them."""
    names = [f"*/{Path(path).name}" for path in paths]
    if not names or not succeeds("dpkg-query", "--search", *names):
        return []
    owners = re.findall(r"^([\w.+-]+):", output("dpkg-query", "--search", *names), re.MULTILINE)
    return [Library("-", owner, owner) for owner in owners]


def carry_licences(folder: Path, copied: list[str]) -> None:
    """Those of the libraries that were copied or linked in, as the distribution ships them."""
    folder.mkdir()
    for _, debian, project in [*LIBRARIES, GLIBC, *packages_of(copied)]:
        files = [*Path("/usr/share/doc").glob(f"{debian}/copyright")]
        files += filter(Path.is_file, Path("/usr/share/licenses").glob(f"{project}*/*"))
        text = "\n".join(file.read_text("utf-8", "replace") for file in files)
        # Debian's files point to the common texts instead of quoting them.
        for name in sorted(set(re.findall(r"/usr/share/common-licenses/([\w.+-]*\w)", text))):
            common = Path("/usr/share/common-licenses", name)
            text += "\n\n" + common.read_text("utf-8") if common.is_file() else ""
        if text:
            (folder / f"{project}.txt").write_text(text, "utf-8")
        else:
            print(
                f"warning: add {project}'s licence before you pass this wheel on", file=sys.stderr
            )


class Hook(BuildHookInterface):  # type: ignore[type-arg]  # they vary with the version
    def dependencies(self) -> list[str]:
        return [program for program in ("ninja", "patchelf") if not shutil.which(program)]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="hutch-wheel-")
        scratch = Path(self.scratch.name)
        bundle = scratch / "_bin"
        build = Path(os.environ.get("HUTCH_WHEEL_FROM") or compile_in(scratch / "build", self.root))
        collect(bundle, build)

        # The command itself goes on PATH, since a Python launcher costs several times a sandbox.
        # It finds the other programs in site-packages, but neither libraries nor a checkout.
        scripts = {str(bundle / "hutch"): "hutch"}
        if version == "editable" or is_dynamic(bundle / "hutch"):
            (scratch / "hutch").write_text(LAUNCHER)
            (scratch / "hutch").chmod(0o755)
            scripts = {str(scratch / "hutch"): "hutch"}

        # The manylinux build has every library linked in, and brings their licences.
        licences = build / "licenses"
        if not licences.is_dir():
            licences = scratch / "licenses"
            carry_licences(licences, carry_libraries(bundle))

        if version == "editable":
            in_place = Path(self.root, "python/hutch/_bin")
            shutil.rmtree(in_place, ignore_errors=True)
            shutil.copytree(bundle, in_place)
        else:
            build_data["force_include"][str(bundle)] = "hutch/_bin"
        build_data["extra_metadata"][str(licences)] = "licenses"
        build_data["shared_scripts"].update(scripts)
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
