// A server of the official TypeScript SDK that refuses `initialize`.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const reply = (text) => ({ content: [{ type: "text", text }] });

serveStdio(
  () => {
    const server = new McpServer({ name: "stateless", version: "1" });
    server.registerTool("grow", {}, () => {
      server.registerTool("grown", {}, () => reply("hello"));
      return reply("grew");
    });
    return server;
  },
  { legacy: "reject" },
);
