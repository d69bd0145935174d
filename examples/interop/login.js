// Logs in as the official TypeScript client does, with no one at the browser,
// calls the tool echo, and prints its result. Usage: node login.js URL

import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

/** @import { OAuthClientProvider, OAuthDiscoveryState, StoredOAuthClientInformation, StoredOAuthTokens } from "@modelcontextprotocol/client" */

const redirectUrl = "http://127.0.0.1/callback";
/** @type {{client?: StoredOAuthClientInformation, tokens?: StoredOAuthTokens, discovery?: OAuthDiscoveryState, verifier: string, callback: string}} */
const saved = { verifier: "", callback: "" };

/** @type {OAuthClientProvider} */
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl] },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  async redirectToAuthorization(page) {
    const reply = await fetch(page, { redirect: "manual" });
    saved.callback = reply.headers.get("location") ?? "";
  },
};

const url = new URL(process.argv[2] ?? "");
const client = new Client({ name: "typescript", version: "1" });
const transport = new StreamableHTTPClientTransport(url, { authProvider });
try {
  await client.connect(transport);
} catch (error) {
  if (!(error instanceof UnauthorizedError)) throw error;
  await transport.finishAuth(new URL(saved.callback).searchParams);
  await client.connect(new StreamableHTTPClientTransport(url, { authProvider }));
}
const result = await client.callTool({ name: "echo", arguments: { text: "in" } });
console.log(JSON.stringify(result));
await client.close();
