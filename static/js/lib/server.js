// Talking to the server. What goes wrong is thrown with a message for people.

export async function load(address, options = {}) {
  const response = await fetch(address, { cache: "no-store", ...options }).catch(() => {
    throw new Error("The server cannot be reached. Check that it is running.");
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error("You are signed out. Sign in in another tab, then try again.");
  const problem = await response.json().catch(() => ({}));
  const message = problem.detail ?? `The server answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export async function loadPage(address) {
  return new DOMParser().parseFromString(await (await load(address)).text(), "text/html");
}

export async function send(method, address, fields, options = {}) {
  const headers = { "Content-Type": "application/json" };
  const response = await load(address, { method, headers, body: JSON.stringify(fields), ...options });
  return response.status === 204 ? null : response.json();
}

export function post(address, fields = {}, options = {}) {
  return send("POST", address, fields, options);
}

export const mayWrite = !document.body.matches(".reads-only");
