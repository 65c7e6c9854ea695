// Lists the tools and walks a topic with the TypeScript SDK's client, and prints what it got as JSON.
import { createRequire } from "node:module";

const [packages, target, ...args] = process.argv.slice(2);
const require = createRequire(`${packages}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

const client = new Client({ name: "test", version: "1" });
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target, args }),
);
const { tools } = await client.listTools();
const texts = [];
let next = { topic: "otter", format: "prompt", maxTokens: 500, maxDocs: 2, filter: { modifiedAfter: "" } };
while (next) {
  const { content } = await client.callTool({ name: "collect_context", arguments: next });
  texts.push(content[0].text);
  const token = content[0].text.match(/continuationToken: (\S+)/);
  next = token && { continuationToken: token[1] };
}
const missing = await client.callTool({ name: "read", arguments: { path: "gone.md" } });
await client.close();
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), texts, missing }));
