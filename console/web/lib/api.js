// Calls to the node that served the page.

// Credentials stay in memory: browsers write their storage to disk.
let authorization = null;

export function usePassword(user, password) {
  authorization = "Basic " + btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
}

export function useToken(token) {
  authorization = "Bearer " + token.trim();
}

export const hasCredentials = () => authorization !== null;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A template tag that escapes each name in a path of the schema registry, which is at the root. */
export function root(parts, ...names) {
  // A browser resolves these even when they are escaped, and would call another route.
  const dots = names.find((name) => name === "." || name === "..");
  if (dots) throw new ApiError(400, `A browser cannot ask for the name "${dots}". Use the command line.`);
  return String.raw(parts, ...names.map(encodeURIComponent));
}

/** Is root for splav's own API. */
export const v1 = (parts, ...names) => "api/v1/" + root(parts, ...names);

/** Makes "?a=1", without the parameters that are empty. */
export function queryString(parameters = {}) {
  const text = new URLSearchParams(Object.entries(parameters).filter(([, value]) => (value ?? "") !== "")).toString();
  return text && "?" + text;
}

export async function call(method, path, { query, body, signal } = {}) {
  const headers = { "Content-Type": "application/json", "X-Requested-With": "splav-console" };
  if (authorization) headers.Authorization = authorization;
  let response, text;
  try {
    response = await fetch("../" + path + queryString(query), { method, headers, signal, body: JSON.stringify(body) });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new ApiError(0, "The node does not answer. It may be restarting; every other node serves this console too.");
  }
  const reply = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (response.ok) return reply;
  if (response.status === 401) dispatchEvent(new Event("unauthenticated"));
  throw new ApiError(response.status, reply?.message ?? `The node answered ${response.status} ${response.statusText}.`);
}

export const send = (method, path, body, query) => call(method, path, { body, query });
