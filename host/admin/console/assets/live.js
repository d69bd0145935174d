// Calls as they happen. The gateway watches them only while this view is on screen.

import { getLive } from "./api.js";
import { card, count, duration, fill, h, problem } from "./dom.js";
import { plot } from "./plot.js";

/** @import { Live, LiveCall } from "./api.js" */

const pollEvery = 1000;

/** @param {LiveCall} call */
function row(call) {
  const outcome = h("span", `badge ${call.failure ? "bad" : "good"}`, call.failure.replaceAll("_", " ") || "ok");
  const cells = [new Date(call.at).toLocaleTimeString("en-GB"), call.route, call.method, call.tool, call.consumer, outcome, duration(call.ms)];
  return h("tr", "", ...cells.map((cell) => h("td", "", cell)));
}

/** @param {Live} live */
function plots(live) {
  const last = live.seconds.at(-1);
  const rate = plot(
    live,
    [
      { label: "calls", className: "first", value: (second) => second.calls },
      { label: "failed", className: "failed", value: (second) => second.failed || undefined },
    ],
    (value) => value.toLocaleString("en"),
    2,
  );
  const latency = plot(
    live,
    [
      { label: "median", className: "first", value: (second) => (second.calls ? second.p50 : undefined) },
      { label: "95th percentile", className: "second", value: (second) => (second.calls ? second.p95 : undefined) },
    ],
    duration,
    0.1,
  );
  return [
    card("Rate", h("strong", "figure", `${count(last?.calls ?? 0, "call")}/s`), rate),
    card("Latency", h("strong", "figure", last?.calls ? duration(last.p50) : "–"), latency),
  ];
}

export function liveView() {
  const charts = h("div", "pair");
  const rows = h("tbody", "");
  const status = h("span", "muted");
  const head = h("tr", "", ...["Time", "Route", "Method", "Tool", "Consumer", "Outcome", "Latency"].map((name) => h("th", "", name)));
  const view = h("div", "page", charts, card("Latest calls", status, h("table", "", h("thead", "", head), rows)));

  async function poll() {
    if (!view.isConnected) return;
    if (!document.hidden) {
      try {
        const live = await getLive();
        fill(charts, ...plots(live));
        fill(rows, ...live.calls.map(row));
        fill(status, live.calls.length ? "Watched only while this view is open" : "Waiting for calls");
      } catch (error) {
        fill(status, problem(error));
      }
    }
    setTimeout(poll, pollEvery);
  }
  setTimeout(poll);
  return view;
}
