// The view of endpoints and their tools, and of one tool's calls.

import { callTool, getTools } from "./api.js";
import { code } from "./code.js";
import { card, count, fill, h, problem } from "./dom.js";
import { argumentsForm } from "./form.js";
import { playground } from "./playground.js";
import { resultCard, stagesCard } from "./stages.js";

/** @import { Endpoint, PricedTool } from "./api.js" */

/** @param {Endpoint[]} endpoints */
export function toolsView(endpoints) {
  if (endpoints.length === 0) {
    return h("p", "empty", "No route speaks MCP yet. Give one the ai-mcp-proxy plugin, then reload this page.");
  }
  const detail = h("div", "detail", h("p", "empty", "Choose a tool."));
  const search = h("input", { type: "search", placeholder: "Filter tools", ariaLabel: "Filter tools" });
  const sidebar = h("aside", "", search, ...endpoints.map((endpoint, index) => endpointList(endpoint, index === 0, detail)));
  search.oninput = () => {
    for (const button of sidebar.querySelectorAll("button")) {
      button.hidden = !button.textContent.toLowerCase().includes(search.value.toLowerCase());
    }
  };
  return h("div", "tools", sidebar, detail);
}

/**
 * Lists an endpoint's tools once it is opened, since asking may start a program.
 * @param {Endpoint} endpoint
 * @param {boolean} first
 * @param {HTMLElement} detail
 */
function endpointList(endpoint, first, detail) {
  const total = h("span", "muted", endpoint.name);
  const list = h("div", "");
  const section = h("details", { open: first }, h("summary", "", h("strong", "", endpoint.host + endpoint.path), total), list);
  const request = requestFields(endpoint);

  /** @param {PricedTool} priced */
  const toolButton = (priced) => {
    const button = h("button", { title: priced.tool.description ?? "" }, h("span", "", priced.tool.name), h("small", "", count(priced.tokens, "token")));
    button.onclick = () => {
      for (const other of document.querySelectorAll("aside button")) other.ariaPressed = String(other === button);
      fill(detail, ...toolDetail(endpoint, priced, request));
    };
    return button;
  };
  section.ontoggle = async () => {
    if (!section.open) return;
    try {
      const tools = await getTools(endpoint);
      const buttons = tools.map(toolButton);
      total.textContent = `${count(tools.length, "tool")} · ${count(tools.reduce((sum, tool) => sum + tool.tokens, 0), "token")}`;
      fill(list, ...buttons);
      if (detail.querySelector(":scope > .empty")) buttons[0]?.click();
    } catch (error) {
      fill(list, problem(error));
    }
  };
  return section;
}

/**
 * The path and headers of an endpoint's calls, which stay as its tools are tried in turn.
 * @param {Endpoint} endpoint
 */
function requestFields(endpoint) {
  const path = h("input", { value: endpoint.path, spellcheck: false });
  const headers = h("textarea", { rows: 2, spellcheck: false, placeholder: `${endpoint.credential || "Name"}: …` });
  const element = h(
    "details",
    { open: endpoint.credential !== "" },
    h("summary", "", "Headers and path"),
    h("label", "field", "Headers", headers, h("small", "", "One a line. The call passes the route's guards like any other.")),
    h("label", "field", "Path", path),
  );
  return { element, values: () => ({ path: path.value, headers: headers.value.split("\n").filter((line) => line.trim()) }) };
}

/**
 * @param {Endpoint} endpoint
 * @param {PricedTool} priced
 * @param {ReturnType<typeof requestFields>} request
 */
function toolDetail(endpoint, { tool, tokens }, request) {
  const fields = argumentsForm(tool.inputSchema ?? {});
  const submit = h("button", "primary", "Call tool");
  const listing = h("details", "", h("summary", "", `Listing · about ${count(tokens, "token")}`), code(JSON.stringify(tool)));
  const form = h("form", "", fields.element, request.element, listing, submit);
  const result = h("div", "column");
  const stages = h("div", "column", h("p", "card empty", "Call the tool to see the request that goes upstream, the raw reply, and what each filter makes of it."));
  const trial = playground();
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      const outcome = await callTool(endpoint, { tool: tool.name, arguments: fields.text(), ...request.values() });
      fill(result, resultCard(outcome));
      fill(stages, stagesCard(outcome), trial.on(outcome));
    } catch (error) {
      fill(result, problem(error));
    }
    submit.disabled = false;
  };
  const { readOnlyHint, destructiveHint } = tool.annotations ?? {};
  const title = h(
    "div",
    "title",
    h("h1", "", tool.name),
    readOnlyHint ? h("span", "badge good", "read-only") : destructiveHint && h("span", "badge bad", "destructive"),
    ...endpoint.plugins.map((name) => h("span", "badge", name)),
  );
  return [
    h("header", "", title, h("p", "muted description", tool.description)),
    h("div", "column", card("Arguments", fields.modes, form), result),
    stages,
  ];
}
