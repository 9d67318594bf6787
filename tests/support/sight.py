"""Which of the host's files a sandbox can read and write, asked in one launch."""

SCRIPT = """
for path; do
    if ! grep -qs . "$path"; then echo none
    elif (: >> "$path") 2>/dev/null; then echo write
    else echo read; fi
done
"""


def sight(desk, *paths, **options):
    """For each file, which must not be empty: "write", "read" or "none"."""
    for path in paths:
        assert (desk.project / path).stat().st_size > 0
    return desk.sh(SCRIPT, *paths, **options).ok().split()
