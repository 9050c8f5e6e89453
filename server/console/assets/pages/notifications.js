// Notify configurations, with their pending notifications and waiters.

import { isAllowed } from "../access.js";
import { getItems, path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { decodeBase64, decodeUTF8 } from "../format.js";
import { createLiveRegion } from "../live.js";
import { createActionButton } from "../ui/actions.js";
import { createFilterInput } from "../ui/filters.js";
import { Pager } from "../ui/pager.js";
import {
  renderChannelLink,
  renderCode,
  renderConfigLink,
  renderEmptyState,
  renderHeading,
  renderLink,
  renderMessageLink,
  renderMuted,
  renderTable,
  renderTabs,
  renderTime,
  renderWarnings,
} from "../ui/widgets.js";
import { createNotifyButton } from "./notify-dialog.js";

/** @param {{key: string}} entry */
const renderKey = ({ key }) => (key ? renderCode(key) : renderMuted("none"));

export const renderNotificationsPage = () => [
  renderHeading("Notifications", "Each configuration is a kind of event that messages and callers can wait for."),
  createLiveRegion(async () => {
    /** @type {Api.NotifyConfig[]} */
    const configs = await getItems("notifications");
    if (!configs.length)
      return renderEmptyState("No notify configurations yet", "Declare one in the manifest, and run ", renderCode("sluice apply"), ".");
    return renderTable(configs, ({ name }) => name, [
      ["Configuration", ({ name }) => renderConfigLink(name), "name"],
      ["Data", ({ schema }) => (schema === undefined ? renderMuted("none") : "JSON"), "optional"],
      ["Kept for", ({ ttl }) => ttl ?? renderMuted("until taken")],
      [
        "On expiry",
        (config) => (config.onExpire ? [renderChannelLink(config.onExpire), renderWarnings(config)] : renderMuted()),
        "wrapped",
      ],
      ["Updated", ({ updated }) => renderTime(updated), "optional"],
      ["", ({ name }) => renderLink(path`/notifications/${name}/waiters`, "Waiters"), "actions"],
    ]);
  }),
];

/** @param {string} route @param {Api.Notification[]} items @param {boolean} isPending */
function renderNotifications(route, items, isPending) {
  /** @param {string} id */
  const createDeleteButton = (id) =>
    createActionButton("Delete", () => requestJSON("DELETE", route + path`/${id}`), {
      confirm: "No wait will get this notification.",
      done: "Deleted.",
    });
  return renderTable(items, ({ id }) => id, [
    ["Key", renderKey, "name"],
    [
      "Data",
      ({ dataBase64 }) =>
        dataBase64 ? h("code", { class: "excerpt" }, decodeUTF8(decodeBase64(dataBase64))?.slice(0, 500)) : renderMuted(),
      "wide",
    ],
    ["Created", ({ created }) => renderTime(created), "optional"],
    ["Expires", ({ expires }) => renderTime(expires), "optional"],
    ["", ({ id }) => isPending && isAllowed("administer") && createDeleteButton(id), "actions"],
  ]);
}

/** @param {string} config @param {Api.Waiter[]} items */
const renderWaiters = (config, items) =>
  renderTable(items, ({ messageId, key, since }) => `${messageId} ${key} ${since}`, [
    ["Key", renderKey, "name"],
    ["Waiter", ({ messageId, node }) => (messageId ? renderMessageLink(messageId) : `A caller on ${node}`), "wide"],
    ["Since", ({ since }) => renderTime(since), "optional"],
    ["Times out", ({ deadline }) => renderTime(deadline), "optional"],
    ["", ({ key }) => createNotifyButton(config, key), "actions"],
  ]);

const emptyStateTexts = {
  pending: ["Nothing is pending", "A notification stays here until a wait takes it. Send one with sluice notify."],
  waiters: ["No waiters", "A message or caller shows here while it waits. Try sluice wait."],
  taken: ["Nothing was taken recently", "What callers take with sluice wait is listed here for a day."],
};

/** @param {string} name @param {string} tab */
export function renderConfigPage(name, tab) {
  const view = tab === "waiters" || tab === "taken" ? tab : "pending";
  const route = path`notifications/${name}/${view}`;
  /** @type {Pager<Api.Notification & Api.Waiter>} */
  const pager = new Pager();
  const key = createFilterInput("key", "Only this key", () => pager.reset());
  return [
    renderHeading(name, "A notify configuration", key, createNotifyButton(name)),
    renderTabs(path`/notifications/${name}`, view, [
      ["pending", "Pending"],
      ["waiters", "Waiters"],
      ["taken", "Taken"],
    ]),
    createLiveRegion(async () => {
      const { items, controls } = await pager.fetch(route, { key: key.value, base64: view === "waiters" ? "" : "true" });
      if (items.length || controls)
        return [view === "waiters" ? renderWaiters(name, items) : renderNotifications(route, items, view === "pending"), controls];
      return key.value
        ? renderEmptyState("Nothing has this key", "Give the whole key, or clear the field.")
        : renderEmptyState(emptyStateTexts[view][0], emptyStateTexts[view][1]);
    }),
  ];
}
