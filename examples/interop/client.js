// Uses the endpoint of federation.yaml with the official TypeScript client, and
// prints what came back as JSON. Usage: node client.js URL VERSION

import {
  Client,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import calls from "./calls.json" with { type: "json" };

const [url = "", version = ""] = process.argv.slice(2);
const client = new Client(
  { name: "typescript", version: "1" },
  {
    capabilities: { elicitation: {}, sampling: {}, roots: {} },
    versionNegotiation: { mode: version < "2026" ? "legacy" : "auto" },
  },
);
client.setRequestHandler("elicitation/create", () => ({
  action: "accept",
  content: { name: "Ada" },
}));
client.setRequestHandler("sampling/createMessage", () => ({
  model: "a-model",
  role: "assistant",
  content: { type: "text", text: "Good day" },
}));
client.setRequestHandler("roots/list", () => ({
  roots: [{ uri: "file:///project" }],
}));
await client.connect(new StreamableHTTPClientTransport(new URL(url)));

const { tools } = await client.listTools();
/** @type {Record<string, unknown>} */
const results = {};
let progress = 0;
for (const [name, args] of Object.entries(calls)) {
  results[name] = await client.callTool(
    { name, arguments: args },
    { onprogress: () => progress++ },
  );
}
const report = {
  version: client.getNegotiatedProtocolVersion(),
  tools: tools.map((tool) => tool.name),
  results,
  progress,
  prompt: await client.getPrompt({ name: "local_simple-prompt" }),
  resource: await client.readResource({
    uri: "demo://resource/dynamic/text/1",
  }),
};
console.log(JSON.stringify(report));
await client.close();
