"""Generated projects to measure in."""

from pathlib import Path

from harness import Bench

C_PART = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *a, const void *b) { return strcmp(a, b); }

void PART(char (*words)[16], size_t count)
{
    qsort(words, count, sizeof *words, compare);
    for (size_t i = 0; i < count; i++)
        printf("%zu %s\\n", i, words[i]);
}
"""

MAKEFILE = """
CFLAGS = -O2 -g
program: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -o $@ $^
"""

PYTHON_TESTS = """
import json, pytest

@pytest.mark.parametrize("size", range(25))
def test_round_trip(tmp_path, size):
    (tmp_path / "data.json").write_text(json.dumps(list(range(size))))
    assert len(json.loads((tmp_path / "data.json").read_text())) == size
"""


def make_repository(
    bench: Bench, name: str, folders: int, files_each: int, distinct_each: int = 0
) -> Path:
    """Files are empty, but for `distinct_each` in each folder, which become loose objects."""
    project = bench.folder(name)
    for number in range(folders):
        folder = bench.folder(f"{name}/part{number}")
        for file in range(files_each):
            (folder / f"file{file}").write_text(f"{number} {file}" if file < distinct_each else "")
    author = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    bench.command(["git", "init", "-q", "-b", "main"], project)()
    bench.command(["git", "add", "."], project)()
    bench.command(["git", *author, "commit", "-qm", "all"], project)()
    # Let the disk settle, or writing the new files back is what gets measured.
    bench.command(["sync", "--file-system", project], project)()
    return project


def make_c_project(bench: Bench) -> Path:
    """Many small files, so that starting programs and opening headers weigh the most they can."""
    project = bench.folder("c")
    for number in range(60):
        (project / f"part{number}.c").write_text(C_PART.replace("PART", f"part{number}"))
    (project / "main.c").write_text("int main(void) { return 0; }\n")
    (project / "Makefile").write_text(MAKEFILE)
    return project


def make_python_project(bench: Bench) -> Path:
    project = bench.folder("python")
    for number in range(20):
        (project / f"test_part{number}.py").write_text(PYTHON_TESTS)
    return project
