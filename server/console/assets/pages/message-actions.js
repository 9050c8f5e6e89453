// The actions on one stored message. Each is offered only where the server accepts it.

import { isAllowed } from "../access.js";
import { path, requestJSON } from "../api.js";
import { createActionButton } from "../ui/actions.js";
import { navigateTo } from "../ui/widgets.js";
import { createEditButton } from "./edit-message.js";

/** @param {Api.Item} item */
export const isFinished = ({ state }) => state === "succeeded" || state === "failed" || state === "cancelled";

/** Reports whether `item` is a record file that was read to its end, and whose input is now its rejected records. @param {Api.Item} item */
export const hasRejectedRecords = ({ queue, payloadRef }) => queue === "failure" && Boolean(payloadRef);

/** @param {Api.Item} item */
const isBackingOff = ({ state, notBefore, errorDetail, limited }) => state === "queued" && Boolean(notBefore && errorDetail) && !limited;

/** @param {Api.Item} item */
export const createRedriveButton = (item) =>
  isAllowed("administer") &&
  (item.queue === "failure" || isBackingOff(item)) &&
  createActionButton(isBackingOff(item) ? "Retry now" : "Redrive", () => requestJSON("POST", path`messages/${item.id}/redrive`), {
    done: hasRejectedRecords(item) ? "Queued the rejected records again." : "Queued again.",
  });

/** @param {Api.Item} item */
const createRestartButton = (item) =>
  isAllowed("administer") &&
  (item.state === "waiting" || item.queue === "cancelled" || (item.queue === "failure" && !hasRejectedRecords(item))) &&
  createActionButton("Restart", () => requestJSON("POST", path`messages/${item.id}/redrive?restart=true`), {
    confirm: "The message will run from its start on the current version, and repeat the effects that it has had.",
    done: "Queued again.",
  });

/** @param {Api.Item} item @param {string} [currentVersion] */
const createUpgradeButton = ({ id, version, state, queue }, currentVersion) =>
  isAllowed("administer") &&
  Boolean(version && currentVersion && version !== currentVersion) &&
  (queue === "failure" || (queue === "work" && state !== "running")) &&
  createActionButton("Upgrade", () => requestJSON("POST", path`messages/${id}/upgrade`), {
    confirm: "The message will continue on the current version, if that version would have performed the same operations so far.",
    done: "Upgraded.",
  });

/** @param {Api.Item} item */
const createCancelButton = (item) =>
  isAllowed("send") &&
  (!isFinished(item) || item.queue === "failure") &&
  createActionButton("Cancel message", () => requestJSON("POST", path`messages/${item.id}/cancel`), {
    confirm: hasRejectedRecords(item)
      ? "This dismisses the rejected records, and moves the file to the cancelled queue. Accepted records are not affected."
      : "The message will end as cancelled.",
    done: "Cancelled.",
  });

/** @param {Api.Item} item */
function createDeleteButton(item) {
  async function deleteMessage() {
    await requestJSON("DELETE", path`messages/${item.id}`);
    navigateTo(item.channel ? path`/channels/${item.channel}/${item.queue ?? ""}` : "/fallout");
  }
  const options = { confirm: "This deletes the message with its input and outcome, and cannot be undone.", done: "Deleted." };
  return isAllowed("administer") && isFinished(item) && Boolean(item.queue) && createActionButton("Delete", deleteMessage, options);
}

/** @param {Api.Item} item @param {string} [currentVersion] The version of the message's channel. */
export const renderMessageActions = (item, currentVersion) => [
  createRedriveButton(item),
  isAllowed("administer") && item.queue === "failure" && createEditButton(item),
  createUpgradeButton(item, currentVersion),
  createRestartButton(item),
  createCancelButton(item),
  createDeleteButton(item),
];
