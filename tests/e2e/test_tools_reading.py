"""What reaches a model: redrawn lines, long output, large images and near matches of a path."""

import base64
import io
import random

import pytest
from PIL import Image

from support.agent import Agent, png, printed

pytestmark = pytest.mark.as_user


def test_a_redrawn_line_is_read_in_its_last_state(desk):
    agent = Agent(desk)
    bar = r"seq 30000 | sed 's/.*/\r\x1b[32m&\x1b[0m of 30000/' | tr -d '\n'"
    reply = agent.reply("shell", command=f"{bar}; echo; echo middle; {bar}")
    text = "exit code 0\n--- stdout ---\n30000 of 30000\nmiddle\n30000 of 30000"
    assert reply["content"][0]["text"] == text
    assert reply["structuredContent"]["stdout"].startswith("\r\x1b[32m1\x1b[0m of")

    agent.shell(r"printf '1\r2\r3\n'", background=True)
    assert agent.text("job", id=1, action="wait").endswith("--- new output ---\n3\n")

    text = agent.text("shell", command=r"seq 9000 | sed 's/$/\r/'")
    assert "\r" not in text and "27893 bytes left out; the whole output is in /tmp" in text


def test_a_caller_chooses_where_output_is_cut(desk):
    agent = Agent(desk)
    whole = "\n".join(map(str, range(1, 50001)))
    assert printed(agent.shell("seq 50000", max_characters=300000)) == whole
    result = agent.python("print('x' * 200)", max_characters=100)
    assert result["stdout_truncated"] and result["stdout"].count("xx") == 49
    assert "at most" in agent.error("shell", command=":", max_characters=10**7)["message"]


def test_a_large_image_is_scaled_down(desk):
    agent = Agent(desk)

    def read(name):
        (image,) = agent.call("read", path=name)["images"]
        shown = Image.open(io.BytesIO(base64.b64decode(image["data"])))
        assert (image["width"], image["height"]) == shown.size
        assert image["mime_type"] == shown.get_format_mimetype()
        return image, shown

    picture = Image.new("RGB", (3000, 60), "red")
    picture.paste("blue", (1500, 0, 3000, 60))
    sideways = Image.Exif()
    sideways[0x0112] = 6
    for name in ("a.png", "a.webp", "a.jpg"):
        picture.save(desk.project / name, exif=sideways.tobytes())
        image, shown = read(name)
        assert (shown.size, image["original_width"]) == ((2000, 40), 3000)
        left, right = (shown.convert("RGB").getpixel((x, 20)) for x in (100, 1900))
        assert left[0] > 240 > 15 > left[2] and right[2] > 240 > 15 > right[0]
    assert shown.getexif()[0x0112] == 6
    assert "from 3000 by 60 pixels" in agent.reply("read", path="a.png")["content"][1]["text"]

    desk.write("line.png", png(1, 40000))
    assert read("line.png")[1].size == (1, 2000)
    noise = random.Random(1).randbytes(1200 * 1200 * 3)
    Image.frombytes("RGB", (1200, 1200), noise).save(desk.project / "b.png", compress_level=0)
    assert read("b.png")[0]["mime_type"] == "image/jpeg"
    assert agent.shell("cp a.png new.png")["images"][0]["width"] == 2000

    desk.write("torn.png", png(3000, 3).replace(b"IDAT", b"IDAX"))
    desk.write("vast.png", png(3000, 3).replace(b"\0\0\0\3\x08", b"\x7f\0\0\3\x08"))
    for name in ("torn.png", "vast.png"):
        assert "2000 pixels" in agent.error("read", path=name)["fix"]


def test_a_missing_path_names_its_near_matches(desk):
    for name in ("README.md", "src/config.yaml", "src/parser.py", "docs/deep/guide[1].md"):
        desk.write(name, "x")
    agent = Agent(desk)
    for missing, meant in [
        ("readme.md", "README.md"),
        ("src/parsre.py", "src/parser.py"),
        ("src/config.json", "src/config.yaml"),
        ("Src/parser.py", "src/parser.py"),
        ("guide[1].md", "docs/deep/guide[1].md"),
        (f"{desk.project}/README", f"{desk.project}/README.md"),
    ]:
        assert agent.error("read", path=missing)["fix"] == f"did you mean {meant}?"
    assert "src/parser.py?" in agent.text("edit", path="parser.py", old_string="x", new_string="y")
    for tool in ("grep", "glob"):
        assert agent.error(tool, path="doc", pattern="x")["fix"] == "did you mean docs/?"
    assert "did you mean" not in agent.error("read", path="src/other.c")["fix"]
