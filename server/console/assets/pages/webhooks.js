// Lists, creates and revokes webhooks. A webhook cannot be changed, so editing one means creating a copy.

import { getItems, path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { splitList } from "../format.js";
import { createLiveRegion } from "../live.js";
import { createActionButton, openDialog } from "../ui/actions.js";
import { createDialogButton, renderChannelField, renderFieldGrid, renderInput } from "../ui/forms.js";
import { Pager } from "../ui/pager.js";
import { createCopyButton, renderURL, resolveServerURL } from "../ui/urls.js";
import {
  renderChannelLink,
  renderCode,
  renderEmptyState,
  renderMuted,
  renderRow,
  renderTable,
  renderTime,
  renderWarnings,
} from "../ui/widgets.js";

/** @param {Api.Webhook} [original] */
const renderFields = (original) => [
  original && h("p", { class: "muted" }, "The copy gets a new URL. Give that to the sender, and then revoke the original."),
  renderChannelField("channel", original?.channel, "Each delivery is queued for it."),
  renderInput(
    "Headers",
    { name: "headers", value: original?.headers?.join(", ") },
    "The request headers to copy to registers, with commas.",
  ),
  renderFieldGrid(
    renderInput("Idempotency header", { name: "idempotencyHeader", placeholder: "X-Delivery", value: original?.idempotencyHeader }),
    renderInput("Or a JSON Pointer into the body", { name: "idempotencyPointer", placeholder: "/id", value: original?.idempotencyPointer }),
    renderInput("Remember keys for", { name: "idempotencyTTL", placeholder: "24h", value: original?.idempotencyTTL }),
  ),
  renderInput("Keep a gzip body compressed", { name: "keepCompressed", type: "checkbox", checked: original?.keepCompressed }),
];

/** @param {string} url */
function showSecretURL(url) {
  const dialog = openDialog("The webhook's URL", [
    h("p", { class: "notice warn" }, "Copy it now: it is shown only once. Anyone who has it can POST a message to the channel."),
    renderURL(url),
    renderRow(createCopyButton(url), h("button", { type: "button", class: "primary", onclick: () => dialog.close() }, "Done")),
  ]);
}

/** @param {import("../ui/forms.js").Values} values */
async function createWebhook({ getText }) {
  const settings = {
    channel: getText("channel"),
    headers: splitList(getText("headers")),
    idempotencyHeader: getText("idempotencyHeader"),
    idempotencyPointer: getText("idempotencyPointer"),
    idempotencyTTL: getText("idempotencyTTL") || undefined,
    keepCompressed: Boolean(getText("keepCompressed")),
  };
  /** @type {{path: string}} */
  const created = await requestJSON("POST", "hooks", { body: JSON.stringify(settings) });
  showSecretURL(resolveServerURL(created.path));
}

/** @param {Api.Webhook} [original] The webhook whose settings fill the form. */
export const createWebhookButton = (original) =>
  createDialogButton(original ? "Edit a copy" : "New webhook", "Create", () => renderFields(original), createWebhook, {
    isPrimary: !original,
  });

/** @param {Api.Webhook} webhook */
const createRevokeButton = ({ id, channel }) =>
  createActionButton("Revoke", () => requestJSON("DELETE", path`hooks/${id}`), {
    confirm: `Deliveries to this webhook of ${channel} will get 404. Its URL cannot be restored.`,
    done: "Revoked the webhook.",
  });

/** @param {Api.Webhook} webhook */
function renderIdempotency({ idempotencyHeader, idempotencyPointer, idempotencyTTL = "24h" }) {
  const source = idempotencyHeader ?? idempotencyPointer;
  return source ? [renderCode(source), ` for ${idempotencyTTL}`] : renderMuted();
}

export function renderWebhookList() {
  /** @type {Pager<Api.Webhook>} */
  const pager = new Pager();
  return createLiveRegion(async () => {
    const { items, controls } = await pager.slice(await getItems("hooks"));
    if (!items.length) return renderEmptyState("No webhooks yet", "A webhook is a secret URL that queues what a sender posts to it.");
    return [
      renderTable(items, ({ id }) => id, [
        ["Channel", (webhook) => [renderChannelLink(webhook.channel), renderWarnings(webhook)], "name"],
        ["Webhook", ({ id }) => renderCode(id)],
        ["Headers", ({ headers }) => (headers ? renderCode(headers.join(", ")) : renderMuted()), "wide"],
        ["Idempotency key", renderIdempotency, "secondary"],
        ["Created", ({ created }) => renderTime(created), "optional"],
        ["", (webhook) => renderRow(createWebhookButton(webhook), createRevokeButton(webhook)), "actions"],
      ]),
      controls,
      h("small", {}, "A webhook's URL is secret, and is shown only when it is created."),
    ];
  });
}
