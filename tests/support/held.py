"""Looking at held paths from the host."""

from textwrap import dedent

from .cow import Cow, workspaces

PLANT = """
for path; do
    (echo "# planted" >> "$path") 2>/dev/null && echo yes || echo no
done
"""


def fate(desk, *paths, **options):
    """What becomes of a line that is appended to each file: "written", "held" or "refused"."""
    files = [desk.project / path for path in paths]
    before = [file.read_bytes() for file in files]
    inside = desk.sh(PLANT, *files, **options).ok().split()
    found = []
    for file, old, worked in zip(files, before, inside, strict=True):
        changed = file.read_bytes() != old
        found.append("written" if changed else "held" if worked == "yes" else "refused")
        file.write_bytes(old)
    return found


def call(desk, script, *arguments, **options):
    """The Result of a script that must succeed."""
    result = desk.result("sh", "-ec", dedent(script), "sh", *arguments, **options)
    assert result["exit_code"] == 0, result
    return result


def quiet(desk, script, *arguments, **options):
    """The output of a script of which nothing is held or restored."""
    result = call(desk, script, *arguments, **options)
    assert (result["warnings"], result.get("changes")) == ([], None)
    return result["stdout"]


def waiting(desk, result):
    """The kept run that a Result names."""
    assert "changes" in result, result
    name = result["changes"]["name"]
    assert any(name in warning for warning in result["warnings"])
    return Cow(desk, name)


def names(desk):
    return list(workspaces(desk))


def git(desk, *words, **options):
    return desk.host("git", *words, **options).ok().strip()


class Marker:
    """A program that leaves a sign when the host runs it."""

    def __init__(self, desk):
        self.sign = desk.outside / "ran"
        self.command = f"touch {self.sign}"

    @property
    def has_run(self):
        return self.sign.exists()
