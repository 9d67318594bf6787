// Stands between the conformance suite and hutch. The suite cannot send a token, and it calls tools
// by fixed names, to which the gateway adds a prefix. All else passes as it is, Host included.
// Usage: node door.js URL TOKEN_FILE; it prints its own port.
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const [url, tokenFile] = process.argv.slice(2);
const authorization = `Bearer ${readFileSync(tokenFile, "utf8").trim()}`;
const prefixed = (words) => words.replace(/\b(test_\w+|json_schema_\w+)/g, "suite__$1");
const bare = (words) => words.replaceAll("suite__", "");

const door = createServer(async (asked, answer) => {
  const body = prefixed(await text(asked));
  const headers = { ...asked.headers, authorization, "content-length": Buffer.byteLength(body) };
  delete headers["transfer-encoding"];
  if (headers["mcp-name"]) headers["mcp-name"] = prefixed(headers["mcp-name"]);
  const onward = request(url, { method: asked.method, headers, agent: false }, async (reply) => {
    delete reply.headers["content-length"];
    answer.writeHead(reply.statusCode, reply.headers).flushHeaders();
    const lines = createInterface({ input: reply });
    lines.on("line", (line) => answer.write(`${bare(line)}\n`));
    lines.on("close", () => answer.end()).on("error", () => answer.destroy());
    reply.on("error", () => answer.destroy());
  });
  onward.on("error", () => answer.destroy());
  answer.on("close", () => onward.destroy());
  onward.end(body);
});
door.listen(0, "127.0.0.1", () => console.log(door.address().port));
