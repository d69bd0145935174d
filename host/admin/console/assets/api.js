// The console's API, and the token that opens it.

/**
 * @typedef {{id: string, name: string, host: string, path: string, plugins: string[], credential: string}} Endpoint
 * @typedef {{version: string, url: string, endpoints: Endpoint[]}} Gateway
 * @typedef {{type?: string | string[], description?: string, enum?: unknown[], default?: unknown,
 *   properties?: Record<string, Schema>, required?: string[]}} Schema
 * @typedef {{name: string, description?: string, inputSchema?: Schema,
 *   annotations?: {readOnlyHint?: boolean, destructiveHint?: boolean}}} Tool
 * @typedef {{tool: Tool, tokens: number}} PricedTool
 * @typedef {{text: string, bytes: number, tokens: number}} Content
 * @typedef {{line: string, headers: string[], body: Content, note?: string}} Message
 * @typedef {{phase: "access" | "request" | "upstream" | "response", name: string, at: number, ms: number,
 *   error?: string, in?: Message, out?: Message}} Stage
 * @typedef {{stages: Stage[], result?: Content, texts?: Content[], isError: boolean, error?: string, ms: number}} Outcome
 * @typedef {{at: number, route: string, method: string, tool: string, consumer: string, failure: string, ms: number}} LiveCall
 * @typedef {{at: number, calls: number, failed: number, p50: number, p95: number}} Second
 * @typedef {{calls: LiveCall[], seconds: Second[], window: number}} Live
 */

const tokenKey = "sluice-admin-token";

/** Fires when the gateway refuses the token, as it does after a restart. */
export const signedOut = new EventTarget();

/**
 * Keeps a token that was typed in, which may be a lasting one, for this tab only.
 * @param {string} token
 */
export function signIn(token) {
  sessionStorage.setItem(tokenKey, token);
}

/**
 * Trades the code of a printed link for the token, which ends with the gateway's process.
 * @param {string} code
 */
export async function redeem(code) {
  localStorage.setItem(tokenKey, (await request("sign-in", { code })).token);
  sessionStorage.removeItem(tokenKey);
}

/**
 * @param {string} path
 * @param {object} [body] With one, the request is a POST.
 * @returns {Promise<any>}
 */
async function request(path, body) {
  const token = sessionStorage.getItem(tokenKey) ?? localStorage.getItem(tokenKey) ?? "";
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}` },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  if (response.status === 401) signedOut.dispatchEvent(new Event("change"));
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.message);
  return reply;
}

/** @returns {Promise<Gateway>} */
export const getGateway = () => request("api/endpoints");

/**
 * @param {Endpoint} endpoint
 * @returns {Promise<PricedTool[]>}
 */
export const getTools = (endpoint) => request(`api/endpoints/${encodeURIComponent(endpoint.id)}/tools`);

/**
 * @param {Endpoint} endpoint
 * @param {{tool: string, arguments: string, path: string, headers: string[]}} call
 * @returns {Promise<Outcome>}
 */
export const callTool = (endpoint, call) => request(`api/endpoints/${encodeURIComponent(endpoint.id)}/call`, call);

/**
 * @param {string} program
 * @param {string} input
 * @returns {Promise<{body: Content, ms: number, engine: string}>}
 */
export const runJQ = (program, input) => request("api/jq", { program, input });

/** @returns {Promise<Live>} */
export const getLive = () => request("api/calls");
