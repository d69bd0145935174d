// What to paste into MCP clients. A credential is only ever a placeholder.

import { code } from "./code.js";
import { card, copyButton, fill, h } from "./dom.js";

/** @import { Endpoint, Gateway } from "./api.js" */

/** @param {string} word */
function shellWord(word) {
  return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/**
 * @param {Endpoint} endpoint
 * @param {string} url
 */
function snippets({ name, credential }, url) {
  const server = name.replace(/[^\w-]+/g, "-").replace(/^-+/, "") || "sluice";
  const value = credential === "Authorization" ? "Bearer YOUR_TOKEN" : "YOUR_KEY";
  const headers = credential ? { [credential]: value } : undefined;
  const command = ["claude", "mcp", "add", "--transport", "http", server, url, ...(credential ? ["--header", `${credential}: ${value}`] : [])];
  return [
    ["Claude Code", "In a terminal", command.map(shellWord).join(" ")],
    ["Cursor", ".cursor/mcp.json", JSON.stringify({ mcpServers: { [server]: { url, headers } } }, null, 2)],
    ["VS Code", ".vscode/mcp.json", JSON.stringify({ servers: { [server]: { type: "http", url, headers } } }, null, 2)],
  ].map(([client, place, text]) => card(client, h("span", "actions", h("span", "muted", place), copyButton("Copy", () => text)), code(text)));
}

/** @param {Gateway} gateway */
export function connectView({ endpoints, url }) {
  if (endpoints.length === 0) return h("p", "empty", "No route speaks MCP yet.");
  const choice = h("select", "", ...endpoints.map((endpoint) => h("option", "", endpoint.host + endpoint.path)));
  const address = h("input", { spellcheck: false });
  const clients = h("div", "column");
  address.oninput = () => fill(clients, ...snippets(endpoints[choice.selectedIndex], address.value.trim()));
  choice.onchange = () => {
    const endpoint = endpoints[choice.selectedIndex];
    const origin = new URL(url);
    origin.host = endpoint.host || origin.host;
    address.value = origin.origin + endpoint.path;
    address.dispatchEvent(new Event("input"));
  };
  choice.dispatchEvent(new Event("change"));
  const fields = h("div", "pair", h("label", "field", "Endpoint", choice), h("label", "field", "URL, as clients reach it", address));
  return h("div", "page narrow", h("h1", "", "Connect a client"), fields, clients);
}
