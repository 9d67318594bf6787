"""The source follows the order of folders that docs/architecture.md gives."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
ORDER = re.findall(r"^\| `src/(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.M)


def test_every_folder_has_a_place():
    assert sorted(ORDER) == sorted(path.name for path in (ROOT / "src").iterdir() if path.is_dir())


def test_a_folder_includes_only_from_those_above_it():
    includes = [
        (path.relative_to(ROOT / "src"), folder)
        for path in (ROOT / "src").rglob("*.[ch]")
        for folder in re.findall(r'^#\s*include "(\w+)/', path.read_text(), re.M)
        if folder in ORDER
    ]
    assert len(includes) > len(ORDER)
    assert [
        f"{path} includes from {folder}/"
        for path, folder in includes
        if ORDER.index(folder) > ORDER.index(path.parts[0])
    ] == []
