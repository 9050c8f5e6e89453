// The dialog that sends a notification.

import { isAllowedForTenant } from "../access.js";
import { encodeQuery, getExactJSON, path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { createAsyncRegion } from "../live.js";
import { showToast } from "../ui/actions.js";
import { renderSection } from "../ui/content.js";
import { createDialogButton, renderInput, renderTextarea } from "../ui/forms.js";
import { renderMuted } from "../ui/widgets.js";

const renderDataField = () => renderTextarea("Data", { name: "data", rows: 5 }, "", "JSON that satisfies the configuration's schema.");

/** @param {string} config */
async function loadDataField(config) {
  /** @type {Api.NotifyConfig} */
  const { schema } = await getExactJSON(path`notifications/${config}`);
  if (schema === undefined) return renderMuted(`${config} has no schema, so its notifications carry no data.`);
  const schemaSection = renderSection("Schema", h("pre", { class: "short", tabindex: 0 }, JSON.stringify(schema, null, 2)));
  return h("div", { class: "stack" }, renderDataField(), schemaSection);
}

/** @param {string} config @param {string} [key] The key of a wait. With it, the button is that wait's action. */
export function createNotifyButton(config, key) {
  const renderFields = () => [
    renderInput("Key", { name: "key", value: key }, `A wait on ${config} with this key takes the notification.`),
    isAllowedForTenant("read") ? createAsyncRegion(() => loadDataField(config)) : renderDataField(),
  ];
  /** @param {import("../ui/forms.js").Values} values */
  async function notify({ getRaw, getText, getJSON }) {
    getJSON("data"); // Reports a syntax error by its line and column.
    await requestJSON("POST", path`notifications/${config}/notify` + encodeQuery({ key: getRaw("key") }), { body: getText("data") });
    showToast("Sent.");
  }
  const label = key === undefined ? "Send a notification" : "Notify";
  return isAllowedForTenant("send") && createDialogButton(label, "Notify", renderFields, notify, { isPrimary: key === undefined });
}

/** Returns the Notify button for a wait on a notification. @param {Api.Wait} [wait] */
export const createWaitButton = (wait) => wait?.kind === "notification" && createNotifyButton(wait.config ?? "", wait.key ?? "");
