// Edits a channel's settings. It sends only the changed settings, conditional on the revision that it read.

import { isAllowed, isAllowedForTenant } from "../access.js";
import { getExactJSON, path, request, requireRevision } from "../api.js";
import { h } from "../dom.js";
import { isJSONObject, parseExactJSON } from "../json.js";
import { createAsyncRegion } from "../live.js";
import { createActionButton, showToast } from "../ui/actions.js";
import { discardDraft, keepDraft } from "../ui/drafts.js";
import { createForm, renderFieldGrid, renderInput, renderSubmitButton, renderTextarea } from "../ui/forms.js";
import { renderCard, renderMuted, renderRow } from "../ui/widgets.js";
import { createDeleteChannelButton } from "./delete-channel.js";

/** @typedef {Record<string, Api.Json>} Settings */

/** The settings edited in a single-line input, each with its hint. */
const scalarSettings = {
  processor: "wasm, external, csv or fixed-length",
  timeout: "For one run, such as 30s",
  memory: "For one instance, such as 128MiB",
  snapshot: "auto, always, or never to initialise the module for each message",
  concurrency: "Concurrent messages on each node",
  maxDepth: "Past this, an emit is refused",
  lease: "Between an external worker's heartbeats",
  handleResults: "Whose handle_results step runs",
};
const numericSettings = ["concurrency", "maxDepth"];

/** The settings edited as JSON, each with an example. */
const jsonSettings = {
  retry: '{"maxAttempts": 15}',
  rateLimit: '{"limit": 100, "period": "1s"}',
  concurrencyLimit: '{"limit": 5, "key": "order.customer"}',
  index: '["/id", "order.id"]',
  routes: '{"success": ["audit"]}',
  config: '{"region": "eu"}',
  secrets: '{"apiKey": "…"}',
  allow: '{"hosts": ["api.example.com"]}',
  receive: '{"config": "signoff"}',
  schema: '{"required": ["id"]}',
  records: '{"fields": [{"name": "qty"}]}',
};

/** The settings that give a channel access to other resources, which a restricted token cannot change. */
const tenantWideSettings = ["routes", "receive", "handleResults", "allow"];

/** @param {string} key */
const isEditable = (key) =>
  tenantWideSettings.includes(key) ? isAllowedForTenant("administer") : isAllowed(key === "config" ? "deploy" : "administer");

/**
 * Returns the JSON merge patch that turns `before` into `after`, with null for each removed key.
 * @param {Api.Json | undefined} before @param {Api.Json} after @returns {Api.Json}
 */
function createMergePatch(before, after) {
  if (!isJSONObject(before) || !isJSONObject(after)) return after;
  return Object.fromEntries(
    Object.keys({ ...before, ...after }).map((key) => [key, Object.hasOwn(after, key) ? createMergePatch(before[key], after[key]) : null]),
  );
}

/** Returns the merge patch for the fields that differ from `stored`. @param {Settings} stored @param {import("../ui/forms.js").Values} values */
function readPatch(stored, values) {
  /** @type {[string, Api.Json][]} */
  const entered = Object.keys({ ...scalarSettings, ...jsonSettings }).map((key) => [
    key,
    key in jsonSettings || numericSettings.includes(key) ? values.getJSON(key) : values.getText(key) || null,
  ]);
  const changed = entered.filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(stored[key] ?? null));
  // The server replaces a schema whole, and merges the rest.
  return Object.fromEntries(changed.map(([key, value]) => [key, key === "schema" ? value : createMergePatch(stored[key], value)]));
}

/** @param {Settings} stored */
function renderFields(stored) {
  const scalarFields = Object.entries(scalarSettings).map(([key, hint]) => {
    const type = numericSettings.includes(key) ? "number" : "text";
    return renderInput(key, { name: key, type, value: String(stored[key] ?? ""), readonly: !isEditable(key) }, hint);
  });
  const jsonFields = Object.entries(jsonSettings).map(([key, example]) =>
    renderTextarea(
      key,
      { name: key, rows: 6, placeholder: isEditable(key) && example, readonly: !isEditable(key) },
      stored[key] === undefined ? "" : JSON.stringify(stored[key], null, 2),
    ),
  );
  return [renderFieldGrid(scalarFields), renderFieldGrid(jsonFields)];
}

/** @param {string} name @param {string} draftKey */
async function loadSettingsForm(name, draftKey) {
  const route = path`channels/${name}`;
  const fields = h("div", { class: "stack" });
  /** The settings that the fields were filled with. @type {Settings} */
  let stored;

  /** @param {Settings} settings */
  function showSettings(settings) {
    const focusedName = fields.querySelector(":focus")?.getAttribute("name");
    stored = settings;
    fields.replaceChildren(...renderFields(stored));
    /** @type {HTMLElement | null} */ (fields.querySelector(`[name="${focusedName}"]`))?.focus();
    discardDraft(draftKey);
  }

  /** @param {import("../ui/forms.js").Values} values */
  async function save(values) {
    const patch = readPatch(stored, values);
    if (!Object.keys(patch).length) {
      showSettings(stored);
      return showToast("Nothing has changed.");
    }
    const response = await request("PATCH", route, { body: JSON.stringify(patch), headers: requireRevision(String(stored.revision)) });
    showSettings(/** @type {Settings} */ (parseExactJSON(await response.text())));
    showToast(`Saved ${Object.keys(patch).join(", ")}.`);
  }

  async function reload() {
    showSettings(await getExactJSON(route));
    form.reset();
  }

  const buttons = [renderSubmitButton("Save"), createActionButton("Discard changes", reload)];
  const form = createForm(save, fields, isAllowed("deploy") && renderRow(buttons, renderMuted("An empty field restores the default.")));
  await reload();
  return form;
}

/** @param {string} name */
export function renderSettingsView(name) {
  const draftKey = `settings ${name}`;
  const editor = keepDraft(draftKey, () => createAsyncRegion(() => loadSettingsForm(name, draftKey)), { confirmUnload: true });
  return [
    renderCard("Settings", editor),
    isAllowed("administer") &&
      renderRow(createDeleteChannelButton(name), renderMuted("Refused while it holds unfinished or failed messages.")),
  ];
}
