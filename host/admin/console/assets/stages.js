// What became of one call: its stages in order, and its result.

import { code, content } from "./code.js";
import { card, count, duration, h, problem, size } from "./dom.js";

/** @import { Message, Outcome, Stage } from "./api.js" */

/**
 * @param {string} title
 * @param {Message} message
 */
function messageView(title, message) {
  const headers = message.headers.length > 0 && h("details", "", h("summary", "", count(message.headers.length, "header")), code(message.headers.join("\n")));
  const line = h("p", "line", h("span", "muted", title), h("code", "", message.line));
  return h("div", "message", line, headers, content(message.body), message.note && h("p", "muted", message.note));
}

/** @param {Stage} stage */
function summary({ phase, error, in: before, out: after }) {
  if (error) return h("span", "badge bad", phase === "access" ? "refused" : "failed");
  if (!before || !after) return h("span", "badge good", "passed");
  if (phase === "upstream") {
    return h("span", `badge ${parseInt(after.line) < 400 ? "good" : "bad"}`, `${after.line} · ${size(after.body.bytes)}`);
  }
  const unchanged = JSON.stringify(before) === JSON.stringify(after);
  return h("span", "badge", unchanged ? "unchanged" : `${size(before.body.bytes)} → ${size(after.body.bytes)}`);
}

/**
 * @param {Stage} stage
 * @param {number} span The time from the first stage's start to the last one's end.
 */
function stageView(stage, span) {
  const bar = h("i", "");
  bar.style.left = `${(100 * stage.at) / span}%`;
  bar.style.width = `${(100 * stage.ms) / span}%`;
  const trip = stage.phase === "upstream";
  const kind = { access: "Access", request: "Request filter", upstream: "Upstream", response: "Response filter" }[stage.phase];
  const name = h("span", "name", h("span", "muted", kind), h("strong", "", stage.name));
  return h(
    "details",
    { className: `stage ${stage.phase}`, open: trip || Boolean(stage.error) },
    h("summary", "", name, summary(stage), h("span", "bar", bar), h("span", "time", duration(stage.ms))),
    trip && stage.in && messageView("Request", stage.in),
    stage.out && messageView(trip ? "Raw reply" : "Output", stage.out),
    stage.error && problem(stage.error),
    !stage.in && !stage.error && h("p", "muted", "It let the call through."),
  );
}

/** @param {Outcome} outcome */
export function stagesCard({ stages, ms }) {
  const span = Math.max(...stages.map((stage) => stage.at + stage.ms), 0.001);
  const none = stages.length === 0 && h("p", "muted", "The call met no guard, filter or HTTP upstream.");
  return card("Stages", h("span", "muted", `${duration(ms)} in all`), ...stages.map((stage) => stageView(stage, span)), none);
}

/** @param {Outcome} outcome */
export function resultCard({ result, texts = [], isError, error }) {
  const tokens = texts.reduce((sum, text) => sum + text.tokens, 0);
  const badge = isError ? h("span", "badge bad", "error") : h("span", "badge good", `about ${count(tokens, "token")} of text`);
  const whole = result && h("details", { open: texts.length === 0 }, h("summary", "", "The whole MCP result"), content(result));
  return card("Result", badge, error && problem(error), ...texts.map(content), whole);
}
