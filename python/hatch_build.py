"""Builds the C part for a wheel, which then needs nothing of its host but the C library."""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# pkg-config's name: the Debian package, and the name of the project in other distributions.
LIBRARIES = {
    "jansson": ("libjansson-dev", "jansson"),
    "libevent": ("libevent-dev", "libevent"),
    "libmd": ("libmd-dev", "libmd"),
    "libseccomp": ("libseccomp-dev", "libseccomp"),
    "yaml-0.1": ("libyaml-dev", "libyaml"),
    "zlib": ("zlib1g-dev", "zlib"),
}
GLIBC = ("libc6-dev", "glibc")  # hutch-init links it statically
PART_OF_GLIBC = re.compile(r"(ld-linux.*|ld64|lib(c|m|dl|rt|pthread|resolv))\.so")
PROGRAMS = ("hutch", "hutch-init", "hutch-relay", "hutch-serve")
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
        **{name: succeeds(pkg_config, "--exists", name) for name in LIBRARIES},
    }
    if all(found.values()):
        return
    packages = " ".join(debian for debian, _ in LIBRARIES.values())
    raise SystemExit(
        f"cannot build hutch without: {', '.join(name for name in found if not found[name])}\n"
        f"  The build needs: {', '.join(found)}\n"
        f"  fix: on Debian or Ubuntu, sudo apt-get install gcc libc6-dev pkg-config {packages}"
    )


def output(*argv: str | Path) -> str:
    return subprocess.check_output(argv, text=True, env={**os.environ, "LC_ALL": "C"})


def compile_into(bundle: Path, source: str, build: Path) -> None:
    meson = [sys.executable, "-m", "mesonbuild.mesonmain"]
    options = [
        "-Ddebug=false",
        "-Dman=disabled",
        "-Dc_link_args=-s " + os.environ.get("LDFLAGS", ""),
    ]
    subprocess.run([*meson, "setup", build, source, *options], check=True)
    subprocess.run([*meson, "compile", "-C", build], check=True)
    bundle.mkdir()
    for name in [*PROGRAMS, "libhutch.so"]:
        shutil.copy(build / name, bundle)


def foreign_libraries(file: Path) -> dict[str, str]:
    """The path of each library that the file loads, but for the C library's parts."""
    loaded = re.findall(r"^\s*(\S+) => (/.*) \(0x", output("ldd", file), re.MULTILINE)
    return {name: path for name, path in loaded if not PART_OF_GLIBC.match(name)}


def carry_libraries(bundle: Path) -> None:
    """
    The copies get names of their own. Otherwise the process would use our zlib for Python's
    `zlib` module or the other way round, whichever was loaded first.
    """
    files = [bundle / "libhutch.so", bundle / "hutch"]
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


def carry_licences(folder: Path) -> None:
    """Those of the libraries that were copied or linked in, as the distribution ships them."""
    folder.mkdir()
    for debian, project in [*LIBRARIES.values(), GLIBC]:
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
        check_requirements()
        self.scratch = tempfile.TemporaryDirectory(prefix="hutch-wheel-")
        scratch = Path(self.scratch.name)
        bundle = scratch / "_bin"
        compile_into(bundle, self.root, scratch / "build")

        # The command itself goes on PATH, since a Python launcher costs several times a sandbox.
        # From there it would not find libraries that it needs from the package.
        scripts = {str(bundle / name): name for name in PROGRAMS}
        if foreign_libraries(bundle / "hutch"):
            (scratch / "hutch").write_text(LAUNCHER)
            (scratch / "hutch").chmod(0o755)
            scripts = {str(scratch / "hutch"): "hutch"}
        carry_libraries(bundle)
        carry_licences(scratch / "licenses")

        if version == "editable":
            in_place = Path(self.root, "python/hutch/_bin")
            shutil.rmtree(in_place, ignore_errors=True)
            shutil.copytree(bundle, in_place)
        else:
            build_data["force_include"][str(bundle)] = "hutch/_bin"
        build_data["extra_metadata"][str(scratch / "licenses")] = "licenses"
        build_data["shared_scripts"].update(scripts)
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
