"""Workspaces over HTTP: their life, files, tools and changes, and which of them are in reach."""

import random

import pytest

from support import is_readable, processes_naming, wait_until
from support.serve import Server, sleeper

ALL = "/v1/workspaces"


def names(server):
    return [each["name"] for each in server.get(ALL).ok()["workspaces"]]


def test_a_workspace_keeps_its_files_until_it_is_reset_or_deleted(desk):
    server = Server(desk)
    w = server.workspace()

    def shell(script, at=w):
        return server.run("sh", "-c", script, at=f"{at}/exec")["stdout"]

    assert server.get(w).ok().keys() == {"name", "state", "created"}
    assert shell("echo one > a; pwd") == "/workspace\n" or desk.backend == "landlock"
    server.post(f"{w}/stop").ok(204)
    assert server.get(w).ok()["state"] == "stopped"
    fork = server.post(f"{w}/fork").ok(201)["name"]
    assert shell("cat a") == shell("cat a", f"{ALL}/{fork}") == "one\n"
    assert desk.hutch("exec", "w", "--", "cat", "a").ok() == "one\n"

    server.request("PUT", f"{w}/snapshots/early").ok(204)
    shell("echo two > a")
    earlier = f"{ALL}/{server.post(f'{w}/snapshots/early/fork').ok(201)['name']}"
    assert shell("cat a", earlier) == "one\n"
    server.request("DELETE", earlier).ok(204)
    server.post(f"{w}/snapshots/early/restore").ok(204)
    assert shell("cat a") == "one\n"
    assert [each["tag"] for each in server.get(f"{w}/snapshots").ok()["snapshots"]] == ["early"]
    server.request("DELETE", f"{w}/snapshots/early").ok(204)
    server.post(f"{w}/snapshots/early/restore").error(404)

    server.post(f"{w}/reset").ok(204)
    assert shell("ls") == ""
    server.request("DELETE", w).ok(204)
    assert server.get(w).error(404)["code"] == "no_workspace"
    assert names(server) == [fork]


@pytest.mark.as_user
def test_names_and_numbers_are_checked(desk):
    server = Server(desk, "--max-workspaces", 2)
    w = server.workspace()
    assert server.post(ALL, {"name": "w"}).error(409)["code"] == "exists"
    for name in "", "../w", ".w", "a" * 65, "é", 7:
        server.post(ALL, {"name": name}).error(422)
    for name in "..", "%2e%2e%2fworkspaces%2fw", "w%2f":
        server.get(f"{ALL}/{name}").error(404)
    server.get(f"{w}%00x").error(400)
    server.workspace("x")
    for path in ALL, f"{w}/fork":
        assert server.post(path).error(409)["code"] == "too_many"


@pytest.mark.as_user
def test_a_workspace_that_cannot_start_is_not_kept(desk):
    server = Server(desk, "--setup", "echo broken; false")
    assert server.post(ALL).error(500)["code"] == "setup"
    assert names(server) == []


def test_files_go_in_and_out_whole(desk):
    server = Server(desk)
    w = server.workspace()
    content = random.Random(1).randbytes(1 << 20)
    path = "path=new/a%20b%26%FF"
    server.request("PUT", f"{w}/file?{path}&mode=750", content).ok(204)
    assert server.get(f"{w}/file?{path}").ok() == content
    entry = server.get(f"{w}/stat?{path}").ok()
    assert (entry["size"], entry["mode"], entry["name"]) == (1 << 20, 0o750, {"base64": "YSBiJv8="})
    server.request("PUT", f"{w}/folder?path=new/sub").ok(204)
    server.request("PUT", f"{w}/file?path=new/void").ok(204)
    assert server.get(f"{w}/file?path=new/void").ok() == b""
    listed = server.get(f"{w}/folder?path=new").ok()["entries"]
    assert [entry["type"] for entry in listed] == ["file", "folder", "file"]

    server.get(f"{w}/file?path=new").error(409)
    server.request("DELETE", f"{w}/file?path=new").error(409)
    server.request("DELETE", f"{w}/file?path=new&recursive=true").ok(204)
    server.get(f"{w}/file?{path}").error(404)
    for query in "", "path=", "path=a&path=b", "pth=a", "path=a%00b", "path=a&recursive=yes", "&&":
        server.request("DELETE", f"{w}/file?{query}").error(400)


def test_a_files_path_is_never_the_hosts(desk):
    notes, shown = desk.write(desk.outside / "notes"), desk.write(desk.root / "shown/notes")
    server = Server(desk, "--read", shown.parent)
    w = server.workspace()
    server.run("ln", "-s", notes, "link", at=f"{w}/exec")
    for path in notes, f"../../../../../../..{notes}", "link":
        server.get(f"{w}/file?path={path}").error(403 if desk.backend == "landlock" else 404)
        server.request("PUT", f"{w}/file?path={path}", b"changed")
    assert server.get(f"{w}/file?path={shown}").ok() == desk.secret.encode()
    server.request("PUT", f"{w}/file?path={shown}", b"changed").error(403)
    assert notes.read_text() == shown.read_text() == desk.secret


@pytest.mark.as_user
def test_tools_are_listed_called_and_cancelled(desk):
    server = Server(desk)
    w = server.workspace()
    assert "shell" in {tool["name"] for tool in server.get(f"{w}/tools").ok()["tools"]}
    reply = server.post(f"{w}/tools/shell", {"command": "echo hi"}).ok()
    assert reply["structuredContent"]["stdout"] == "hi\n"
    assert server.post(f"{w}/tools/shell").ok()["isError"]
    assert server.post(f"{w}/tools/absent").error(404)["code"] == "unknown_tool"
    connection = server.send("POST", f"{w}/tools/shell", {"command": f"sleep 300; : {desk.secret}"})
    wait_until(lambda: processes_naming(desk.secret), "the command to start")
    connection.close()
    wait_until(lambda: not processes_naming(desk.secret), "the command to end")


def test_changes_reach_the_host_only_where_the_server_allows_it(desk):
    desk.write("a", "old\n")
    server = Server(desk, "--cow")
    w = server.workspace()
    server.run("sh", "-c", "echo new > a; touch b c", at=f"{w}/exec")
    assert [each["path"] for each in server.get(f"{w}/changes").ok()["changes"]] == ["a", "b", "c"]
    assert server.get(f"{w}/changes/patch?path=a").ok().endswith(b"-old\n+new\n")
    assert server.post(f"{w}/changes/apply").error(403)["code"] == "ceiling"
    assert desk.read("a") == "old\n"

    trusting = Server(desk, "--cow", "--allow-apply")
    for paths in [], [str(desk.project / "a")], ["../project/a"]:
        trusting.post(f"{w}/changes/apply", {"paths": paths}).error(422)
    trusting.post(f"{w}/changes/apply", {"force": True}).error(422)
    desk.write("c", "mine")
    assert trusting.post(f"{w}/changes/apply").error(409)["code"] == "conflict"
    trusting.post(f"{w}/changes/discard", {"paths": ["c"]}).ok(204)
    assert trusting.post(f"{w}/changes/apply", {"paths": ["a"]}).ok()["remaining"] == 1
    assert (desk.read("a"), desk.read("c")) == ("new\n", "mine")
    assert not (desk.project / "b").exists()
    assert server.post(f"{w}/changes/undo").error(403)["code"] == "ceiling"
    assert trusting.post(f"{w}/changes/undo").ok()["modified"] == 1
    assert desk.read("a") == "old\n"
    assert trusting.post(f"{w}/changes/undo").error(409)["code"] == "no_undo"


def statuses(server, name):
    """Of every route under that workspace."""
    found = set()
    initialize = {"jsonrpc": "2.0", "id": 1, "method": "initialize"}
    initialize["params"] = {"protocolVersion": "2025-11-25"}
    session = {"Mcp-Session-Id": server.post("/mcp", initialize).headers["Mcp-Session-Id"]}
    bodies = {"exec": {"command": ["true"]}, "mcp": initialize}
    for path, operations in server.get("/openapi.json").ok()["paths"].items():
        last = path.rpartition("/")[2]
        query = "?path=a" if last in {"file", "stat", "folder"} else ""
        for method in operations.keys() - {"parameters"} if "{name}" in path else ():
            if (method, last) != ("delete", "mcp") and last not in ("apply", "undo"):
                url = path.format(name=name, tool="shell", tag="t") + query
                found.add(server.request(method.upper(), url, bodies.get(last), session).status)
    return found


@pytest.mark.as_user
def test_the_users_own_workspaces_are_out_of_reach(desk):
    desk.hutch("create", "wide", "--read", desk.outside).ok()
    desk.hutch("create", "equal").ok()
    server = Server(desk)
    server.workspace("served")
    assert names(server) == ["served"]
    for name in "wide", "equal":
        assert statuses(server, name) == {404}
        server.post(ALL, {"name": name}).error(409)
    server.stop()
    listed = {each["name"]: each["state"] for each in desk.hutch("ls", "--json").json}
    assert listed == {"equal": "running", "wide": "running", "served": "stopped"}


@pytest.mark.as_user
def test_a_workspace_with_another_policy_is_out_of_reach(desk):
    wide, narrow = Server(desk, "--read", desk.outside), Server(desk)
    wide.workspace("wide")
    assert statuses(narrow, "wide") == {403}
    assert (names(wide), names(narrow)) == (["wide"], [])

    w = narrow.workspace()
    desk.hutch("allow", "w", "example.com").ok()
    assert "--allow-host" in narrow.get(w).error(403)["message"]
    desk.hutch("allow", "w", "--remove", "example.com").ok()
    narrow.get(w).ok()
    desk.hutch("create", "w", "--update", "--read", desk.outside).ok()
    assert "--read" in narrow.get(w).error(403)["message"]
    wide.get(w).ok()


# Takes the keeper's place until its input ends. Clients give a keeper that SIGSTOP holds only two
# seconds, which a busy machine may need for the rest of the test.
SILENT_KEEPER = """
    import socket
    os.rename("socket", "aside")
    with socket.create_server("socket", family=socket.AF_UNIX):
        print("listening")
        sys.stdin.read()
        os.rename("aside", "socket")
"""


@pytest.mark.as_user
def test_a_workspace_that_hangs_stalls_no_other_request(desk):
    server = Server(desk)
    hung, other = server.workspace("hung"), server.workspace("other")
    silence = desk.spawn(*desk.probe(SILENT_KEEPER), cwd=desk.state / "workspaces/hung")
    silence.read_line()
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    stuck = [server.send("GET", f"{hung}/tools"), server.send("POST", f"{hung}/mcp", listing)]
    server.wait_for_load(1, lane="mcp")
    assert server.run("true", at=f"{other}/exec")["exit_code"] == 0
    assert not any(is_readable(each.sock) for each in stuck)
    silence.finish().ok()
    assert [server.receive(each).status for each in stuck] == [200, 200]


@pytest.mark.as_user
def test_stop_ends_a_command_that_runs(desk):
    server = Server(desk)
    w = server.workspace()
    running = server.send("POST", f"{w}/exec", {"command": sleeper(desk)})
    wait_until(lambda: processes_naming(desk.secret), "the command to start")
    server.post(f"{w}/stop").ok(204)
    assert server.receive(running).ok()["exit_code"] is None
    assert not processes_naming(desk.secret)
