// The page's frame: signing in, the three views, and the theme.

import { getGateway, redeem, signedOut, signIn } from "./api.js";
import { connectView } from "./connect.js";
import { fill, h, problem, switcher } from "./dom.js";
import { liveView } from "./live.js";
import { toolsView } from "./tools.js";

const themeKey = "sluice-theme";

function brand() {
  return h("div", "brand", h("img", { src: "icon.svg", alt: "" }), "Sluice");
}

function toggleTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem(themeKey, root.dataset.theme);
}

/** @param {unknown} [error] */
function showSignIn(error) {
  const token = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
  const form = h(
    "form",
    "card sign-in",
    brand(),
    h("p", "muted", "Open the link that the gateway printed when it started, or give its admin token: the value of SLUICE_ADMIN_TOKEN, or else the content of the file named beside that link."),
    h("label", "field", "Admin token", token),
    Boolean(error) && problem(error),
    h("button", "primary", "Sign in"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value.trim());
    showConsole().catch(showSignIn);
  };
  fill(document.body, form);
  token.focus();
}

async function showConsole() {
  const gateway = await getGateway();
  const main = h("main", "");
  const tools = toolsView(gateway.endpoints);
  const views = switcher({
    Tools: () => fill(main, tools),
    Live: () => fill(main, liveView()),
    Connect: () => fill(main, connectView(gateway)),
  });
  const theme = h("button", { className: "quiet", ariaLabel: "Switch between light and dark", onclick: toggleTheme }, h("span", "theme"));
  fill(main, tools);
  fill(document.body, h("nav", "", brand(), views, h("span", "muted version", gateway.version), theme), main);
}

async function start() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  history.replaceState(null, "", location.pathname);
  // A link that has been used matters only if this browser is not the one that used it.
  const refusal = code ? await redeem(code).catch((/** @type {unknown} */ error) => error) : undefined;
  await showConsole().catch(() => showSignIn(refusal));
}

document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "";
signedOut.addEventListener("change", () => showSignIn());
addEventListener("hashchange", start);
await start();
