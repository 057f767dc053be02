// Requests to the server.

export class Unreachable extends Error {
  message = "The server has stopped. Run the same command again, and open its new address.";
}

/** The image or its mark is no longer what this page saw, so trying again cannot help. */
export class Outdated extends Error {}

async function fetched(address, request) {
  const response = await fetch(address, request).catch(() => null);
  if (!response || response.status === 403) throw new Unreachable();
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  if (answer?.is_outdated) throw new Outdated(answer.error);
  throw new Error(answer?.error ?? "The server failed: see its terminal.");
}

export async function ask(action, body = null) {
  const response = await fetched(`api/${action}`, { method: "POST", body: JSON.stringify(body) });
  return response.json();
}

/** Fetches the file before saving it, since a plain link would save an error as the file. */
export async function download(name) {
  const address = URL.createObjectURL(await (await fetched(name)).blob());
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
