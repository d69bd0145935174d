// A server on the official TypeScript SDK that returns one record in every shape.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const user = { name: "Ada", ssn: "078-05-1120" };
const json = JSON.stringify(user);
const outputSchema = { name: z.string(), ssn: z.string() };
const server = new McpServer({ name: "shapes", version: "1" });

/** @param {string} text */
const texts = (text) => [{ type: /** @type {const} */ ("text"), text }];

server.registerTool("both", { outputSchema }, () => ({
  content: texts(JSON.stringify(user, null, 2)),
  structuredContent: user,
}));
server.registerTool("summary", { outputSchema }, () => ({
  content: texts(`${user.name} has the number ${user.ssn}.`),
  structuredContent: user,
}));
server.registerTool("structured", { outputSchema }, () => ({
  content: [],
  structuredContent: user,
}));
server.registerTool("wrapped", {}, () => ({
  content: texts(json),
  structuredContent: { user },
}));
server.registerTool("lines", {}, () => ({ content: texts(`${json}\n${json}`) }));
server.registerTool("resource", {}, () => ({
  content: [{ type: "resource", resource: { uri: "user://1", text: json } }],
}));
server.registerTool("failure", {}, () => {
  throw new Error(`Already there: ${json}`);
});

await server.connect(new StdioServerTransport());
