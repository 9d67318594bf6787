// Puts an official TypeScript client under a test's control: see ../test_mcp_clients.py.
// Usage: node bridge.js v1|legacy|auto COMMAND...
import { createInterface } from "node:readline";

const [mode, command, ...args] = process.argv.slice(2);
const identity = { name: "bridge", version: "1" };
const v1 = mode === "v1";
const { Client } = await import(
  v1 ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client"
);
const { StdioClientTransport } = await import(
  v1 ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio"
);

const say = (value) => console.log(JSON.stringify(value));
const faults = [];
let onChanged = () => {};
const client = new Client(identity, {
  versionNegotiation: v1 ? undefined : { mode },
  listChanged: { tools: { debounceMs: 0, onChanged: (error, tools) => onChanged(error, tools) } },
});
client.onerror = (error) => faults.push(String(error));
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const callTool = (params, options) =>
  v1 ? client.callTool(params, undefined, options) : client.callTool(params, options);

const actions = {
  greeting: () => ({
    version: client.getNegotiatedProtocolVersion?.() ?? null,
    instructions: client.getInstructions(),
  }),
  list: async () => (await client.listTools()).tools,
  call: (params) => callTool(params, {}),
  together: ({ calls }) => Promise.all(calls.map((params) => callTool(params, {}))),
  // Cancels the call at its first progress, which it returns.
  interrupt: (params) =>
    new Promise((resolve, reject) => {
      const control = new AbortController();
      const onprogress = (progress) => {
        resolve(progress);
        control.abort();
      };
      callTool(params, { signal: control.signal, onprogress }).then(reject, reject);
    }),
  changed: () =>
    new Promise((resolve, reject) => {
      onChanged = (error, tools) => (error ? reject(error) : resolve(tools));
      say({ value: "listening" });
    }),
  faults: () => faults,
};

for await (const line of createInterface({ input: process.stdin })) {
  const { action, ...params } = JSON.parse(line);
  try {
    say({ value: await actions[action](params) });
  } catch (error) {
    say({ error: String(error), code: error.code });
  }
}
await client.close();
