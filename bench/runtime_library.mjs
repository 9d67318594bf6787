// Runs each line of the input through sandbox-runtime's library, set up once, and prints its status.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { SandboxManager } from "@anthropic-ai/sandbox-runtime";

await SandboxManager.initialize(JSON.parse(readFileSync(process.argv[2], "utf8")));
for await (const command of createInterface({ input: process.stdin })) {
  const wrapped = await SandboxManager.wrapWithSandbox(command);
  const [status] = await once(spawn(wrapped, { shell: true, stdio: "ignore" }), "exit");
  SandboxManager.cleanupAfterCommand();
  console.log(status);
}
await SandboxManager.reset();
