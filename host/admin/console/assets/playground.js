// jq, tried on a call's raw reply in the gateway's own sandbox.

import { runJQ } from "./api.js";
import { content, isJSON } from "./code.js";
import { card, copyButton, count, fill, h, problem, size } from "./dom.js";

/** @import { Content, Outcome } from "./api.js" */

const typingPause = 150;

/**
 * Returns the first JSON that a jq program on the route could get: for a call to
 * an MCP server that is a part of the result, and otherwise the upstream's reply.
 * @param {Outcome} outcome
 */
function rawReply({ stages, texts = [] }) {
  const filtered = stages.filter((stage) => stage.phase === "response").flatMap((stage) => [stage.in?.body, stage.out?.body]);
  return [...filtered, ...texts].find((body) => body && isJSON(body.text));
}

export function playground() {
  const program = h("textarea", { rows: 2, value: ".", spellcheck: false, ariaLabel: "jq program" });
  const output = h("div", { ariaLive: "polite" });
  const copy = copyButton("Copy as YAML", () => `response_jq_program: ${JSON.stringify(program.value)}`);
  const saving = h("span", "muted");
  const element = card("jq playground", h("span", "actions", saving, copy), program, output);
  /** @type {Content} */
  let input;
  let latest = 0;

  async function run() {
    const turn = ++latest;
    await new Promise((resolve) => setTimeout(resolve, typingPause));
    if (turn !== latest) return;
    const reply = await runJQ(program.value || ".", input.text).catch((/** @type {Error} */ error) => error);
    if (turn !== latest) return;
    if (reply instanceof Error) {
      fill(saving);
      fill(output, problem(reply));
      return;
    }
    fill(saving, `${size(input.bytes)} → ${size(reply.body.bytes)} · about ${count(reply.body.tokens, "token")}`);
    fill(output, content(reply.body) || h("p", "muted", "No output."), h("p", "muted", `In a configuration, this program ${reply.engine}.`));
  }
  program.oninput = run;

  return {
    /**
     * Returns the playground on a call's reply, if that is JSON. The program stays from call to call.
     * @param {Outcome} outcome
     */
    on(outcome) {
      const reply = rawReply(outcome);
      if (!reply) return undefined;
      input = reply;
      void run();
      return element;
    },
  };
}
