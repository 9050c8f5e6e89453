// Lists, creates, edits and deletes endpoints.

import { isAllowed } from "../access.js";
import { getItems, path, requestJSON, saveResource } from "../api.js";
import { h } from "../dom.js";
import { splitList } from "../format.js";
import { createLiveRegion } from "../live.js";
import { createActionButton, showToast } from "../ui/actions.js";
import { createDialogButton, renderChannelField, renderFieldGrid, renderInput, renderSelect } from "../ui/forms.js";
import { Pager } from "../ui/pager.js";
import { createCopyButton, renderURL, resolveServerURL } from "../ui/urls.js";
import {
  renderBadge,
  renderChannelLink,
  renderEmptyState,
  renderHeading,
  renderRow,
  renderTable,
  renderTabs,
  renderWarnings,
} from "../ui/widgets.js";
import { createWebhookButton, renderWebhookList } from "./webhooks.js";

/** @param {Api.Endpoint} [stored] */
const renderFields = (stored) => [
  renderFieldGrid(
    renderInput("Name", { name: "name", required: true, value: stored?.name, readonly: Boolean(stored) }, "The last part of its URL."),
    renderChannelField("channel", stored?.channel, "Each request calls it."),
    renderSelect("Authentication", "auth", ["token", "none"], stored?.auth, "With none, anyone may call."),
    renderInput(
      "Anonymous rate",
      { name: "anonymousRate", type: "number", min: 1, placeholder: "100", value: stored?.anonymousRate },
      "Calls a second on each node, with none.",
    ),
  ),
  renderInput("Headers", { name: "headers", value: stored?.headers?.join(", ") }, "The request headers to copy to registers, with commas."),
  renderInput("CORS origins", { name: "cors", value: stored?.cors?.join(", ") }, "Such as https://shop.example.com, or * for all."),
];

/** @param {Api.Endpoint} [stored] The endpoint to edit. Without it, the dialog creates one. */
function createEndpointButton(stored) {
  /** @param {import("../ui/forms.js").Values} values */
  async function saveEndpoint({ getText }) {
    const endpoint = {
      channel: getText("channel"),
      auth: getText("auth"),
      headers: splitList(getText("headers")),
      cors: splitList(getText("cors")),
      anonymousRate: (getText("auth") === "none" && Number(getText("anonymousRate"))) || undefined,
    };
    await saveResource("endpoint", getText("name"), endpoint, stored?.revision);
    showToast(`Saved ${getText("name")}.`);
  }
  return createDialogButton(stored ? "Edit" : "New endpoint", "Save", () => renderFields(stored), saveEndpoint, { isPrimary: !stored });
}

/** @param {Api.Endpoint} endpoint */
function renderActions(endpoint) {
  const { name } = endpoint;
  const deleteButton = createActionButton("Delete", () => requestJSON("DELETE", path`endpoints/${name}`), {
    confirm: `Requests to ${endpoint.path} will get 404. Its channel is kept.`,
    done: `Deleted ${name}.`,
  });
  return renderRow(
    createCopyButton(resolveServerURL(endpoint.path)),
    isAllowed("administer") && [createEndpointButton(endpoint), deleteButton],
  );
}

function renderEndpointList() {
  /** @type {Pager<Api.Endpoint>} */
  const pager = new Pager();
  return createLiveRegion(async () => {
    const { items, controls } = await pager.slice(await getItems("endpoints"));
    if (!items.length) return renderEmptyState("No endpoints yet", "An endpoint serves a channel as an HTTP API, and returns its result.");
    return [
      renderTable(items, ({ name }) => name, [
        [
          "Endpoint",
          (endpoint) => [
            renderRow(h("strong", {}, endpoint.name), renderBadge(endpoint.auth === "none" ? "public" : "token")),
            renderURL(resolveServerURL(endpoint.path)),
            renderWarnings(endpoint),
          ],
          "wide",
        ],
        ["Channel", ({ channel }) => renderChannelLink(channel), "name"],
        ["", renderActions, "actions"],
      ]),
      controls,
      h("small", {}, "Every method and subpath is served. With --public-listen, the same paths are served at that address too."),
    ];
  });
}

/** @param {string} view */
export function renderEndpointsPage(view) {
  // Only an admin may list webhooks.
  if (!isAllowed("administer")) return [renderHeading("Endpoints"), renderEndpointList()];
  const isWebhooks = view === "webhooks";
  return [
    renderHeading("Endpoints and webhooks", undefined, isWebhooks ? createWebhookButton() : createEndpointButton()),
    renderTabs("/endpoints", isWebhooks ? view : "", [
      ["", "Endpoints"],
      ["webhooks", "Webhooks"],
    ]),
    isWebhooks ? renderWebhookList() : renderEndpointList(),
  ];
}
