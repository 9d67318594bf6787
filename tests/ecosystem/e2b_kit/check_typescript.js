// E2B's TypeScript clients, as their own manuals use them. The server is in the environment.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Sandbox } from "@e2b/code-interpreter";
import * as e2b from "e2b";

let box;
before(async () => {
  box = await Sandbox.create({ envs: { SHARED: "everywhere" }, timeoutMs: 3_600_000 });
});
after(() => box.kill());

async function until(condition) {
  for (const deadline = Date.now() + 120_000; !(await condition()); await sleep(50))
    assert.ok(Date.now() < deadline, `in vain: ${condition}`);
}

async function listed(query) {
  return (await Sandbox.list({ query }).nextItems()).map((info) => info.sandboxId);
}

test("create, list, pause, connect and time out", async () => {
  const metadata = { "a b&c": "d=é" };
  const made = await e2b.Sandbox.create({ metadata });
  assert.deepEqual(await listed({ metadata }), [made.sandboxId]);
  assert.deepEqual((await made.getInfo()).metadata, metadata);
  await made.files.write("/tmp/note", "kept");
  assert.equal(await made.pause(), true);
  assert.deepEqual(await listed({ state: ["paused"] }), [made.sandboxId]);
  await assert.rejects(made.files.read("/tmp/note"), /paused/);
  assert.equal(await (await e2b.Sandbox.connect(made.sandboxId)).files.read("/tmp/note"), "kept");
  await made.setTimeout(1);
  await until(async () => !(await made.isRunning()));
  assert.equal(await made.kill(), false);
  await assert.rejects(Sandbox.create({ apiKey: "wrong" }), e2b.AuthenticationError);
  await assert.rejects(Sandbox.create("unknown"), /no template/);
});

test("commands and a pty", async () => {
  const done = await box.commands.run("echo $SHARED $OWN $PWD; echo é >&2", { envs: { OWN: "1" } });
  assert.deepEqual([done.stdout, done.stderr], ["everywhere 1 /home/user\n", "é\n"]);
  await assert.rejects(box.commands.run("exit 7"), (error) => error.exitCode === 7);
  await assert.rejects(box.commands.run("sleep 600", { timeoutMs: 500 }), e2b.TimeoutError);

  const cat = await box.commands.run("cat", { background: true, stdin: true, timeoutMs: 0 });
  await cat.disconnect();
  const again = await box.commands.connect(cat.pid, { timeoutMs: 0 });
  await box.commands.sendStdin(cat.pid, "typed");
  await until(() => again.stdout === "typed");
  assert.ok((await box.commands.list()).some((each) => each.pid === cat.pid));
  assert.equal(await box.commands.kill(cat.pid), true);
  await assert.rejects(again.wait(), e2b.CommandExitError);

  let screen = "";
  const onData = (bytes) => (screen += Buffer.from(bytes));
  const shell = await box.pty.create({ cols: 100, rows: 30, onData, timeoutMs: 0 });
  await box.pty.resize(shell.pid, { cols: 40, rows: 10 });
  await box.pty.sendInput(shell.pid, Buffer.from("stty size; exit\n"));
  await shell.wait();
  assert.match(screen, /10 40/);
});

test("files and watching", async () => {
  const events = [];
  const onEvent = (event) => events.push(`${event.type} ${event.name}`);
  const watch = await box.files.watchDir(".", onEvent, { recursive: true, timeoutMs: 0 });
  const data = randomBytes(1 << 20);
  assert.equal((await box.files.write("a/b", new Blob([data]))).path, "/home/user/a/b");
  assert.ok(data.equals(await box.files.read("a/b", { format: "bytes" })));
  await box.files.write([
    { path: 'a/"c"', data: "" },
    { path: "a/é", data: "text" },
  ]);
  await box.files.write("zipped", "text", { gzip: true });
  assert.equal(await (await fetch(await box.downloadUrl("zipped"))).text(), "text");
  assert.deepEqual(
    (await box.files.list("a")).map(({ name, size }) => [name, size]),
    [['"c"', 0], ["b", 1 << 20], ["é", 4]],
  );
  assert.equal(await box.files.makeDir("a"), false);
  assert.equal((await box.files.rename("a", "z")).type, "dir");
  await box.files.remove("z");
  assert.equal(await box.files.exists("z"), false);
  await assert.rejects(box.files.read("z"), e2b.NotFoundError);
  await until(() => events.includes("remove z"));
  assert.ok(events.includes("write zipped"));
  await watch.stop();
});

test("cells and contexts", async () => {
  const lines = [];
  const onStdout = (message) => lines.push(message.line);
  const done = await box.runCode("x = 6; print(x); x * 7", { onStdout });
  assert.deepEqual([done.text, lines.join(""), done.executionCount], ["42", "6\n", 1]);
  const [shown] = (await box.runCode("from IPython import display as d; d.HTML('<b>')")).results;
  assert.equal(shown.html, "<b>");
  const context = await box.createCodeContext({ cwd: "/tmp" });
  assert.equal((await box.runCode("x", { context })).error.name, "NameError");
  await box.restartCodeContext(context);
  assert.ok((await box.listCodeContexts()).some((each) => each.id === context.id));
  await box.removeCodeContext(context);
  await assert.rejects(box.runCode("1", { context }), e2b.NotFoundError);
});
