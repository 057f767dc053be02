// Requests to the server, and the order in which they are made.

import { toast } from "./dom.js";

export class Unreachable extends Error {
  message = "The server has stopped. Run the same command again, and open its new address.";
}

export async function ask(action, body = null) {
  const request = { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`api/${action}`, request).catch(() => null);
  if (!response || response.status === 403) throw new Unreachable();
  const answer = await response
    .json()
    .catch(() => ({ error: "The server failed: see its terminal." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

let lastTask = Promise.resolve();

/** Keys may come faster than labels are saved. Each waits for those before it. */
export function inTurn(task) {
  lastTask = lastTask.then(task).catch((error) => toast(error.message, true));
  return lastTask;
}
