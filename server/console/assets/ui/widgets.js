// Basic components that the pages share.

import { isAllowedForTenant, isChannelAllowed } from "../access.js";
import { path } from "../api.js";
import { h } from "../dom.js";
import { formatRelativeTime } from "../format.js";

/** @typedef {import("../dom.js").Content} Content */

/** @type {Record<string, string[]>} */
const labelsByTone = {
  good: ["success", "succeeded", "current"],
  bad: ["fail_operation", "notfound", "timeout", "failed", "rejected", "error"],
  warn: ["paused", "suspended", "deleting", "dropped", "public", "waiting", "warn", "warning", "no module", "partial", "partly rejected"],
  busy: ["running", "queued"],
};

/** @param {string} text */
export const renderBadge = (text) =>
  h("span", { class: `badge ${Object.keys(labelsByTone).find((tone) => labelsByTone[tone].includes(text)) ?? ""}` }, text);

export const renderLogo = () => h("img", { src: "console/icon.svg", alt: "", width: 24, height: 24 });

/** @param {string} route */
export const navigateTo = (route) => location.assign(`#${route}`);

/** @param {string} route @param {Content} content */
export const renderLink = (route, content) => h("a", { href: `#${route}` }, content);

/** Renders a link that looks like a button. @param {string} route @param {string} label @param {{isPrimary?: boolean}} options */
export const renderLinkButton = (route, label, { isPrimary = false } = {}) =>
  h("a", { href: `#${route}`, class: isPrimary ? "button primary" : "button" }, label);

/** Renders plain text if the token may not open the channel. @param {string} name */
export const renderChannelLink = (name) => (isChannelAllowed(name) ? renderLink(path`/channels/${name}`, name) : h("span", {}, name));

/** Renders plain text if the token may not open the configuration. @param {string} name */
export const renderConfigLink = (name) =>
  isAllowedForTenant("read") ? renderLink(path`/notifications/${name}`, name) : h("span", {}, name);

/** @param {string} id */
export const renderMessageLink = (id) => renderLink(path`/messages/${id}`, renderCode(id));

/** @param {string} text */
export const renderCode = (text) => h("code", {}, text);

/** @param {Content} content */
export const renderMuted = (content = "–") => h("span", { class: "muted" }, content);

/** @param {Content[]} content */
export const renderRow = (...content) => h("div", { class: "row" }, ...content);

/** @param {string} [time] */
export const renderTime = (time) =>
  time ? h("time", { datetime: time, title: new Date(time).toLocaleString() }, formatRelativeTime(time)) : renderMuted();

/** @param {Content} title @param {Content} [subtitle] @param {Content[]} actions */
export const renderHeading = (title, subtitle, ...actions) =>
  h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), subtitle && h("p", { class: "muted" }, subtitle)), renderRow(...actions));

/** @param {string} title @param {Content[]} content */
export const renderCard = (title, ...content) => h("section", { class: "card stack", key: title }, h("h2", {}, title), ...content);

/** @param {string} title @param {Content[]} hint What to do next. */
export const renderEmptyState = (title, ...hint) => h("div", { class: "empty", key: "empty" }, h("h2", {}, title), h("p", {}, ...hint));

export const renderForbiddenPage = () => [
  renderHeading("Not available"),
  renderEmptyState("This token may not open this page", "Go back to the ", renderLink("/", "channels"), ", or sign in with another."),
];

/** @param {[string, Content][]} pairs Pairs without a value are omitted. */
export const renderDefinitionList = (pairs) =>
  h(
    "dl",
    {},
    pairs.map(([name, value]) => (value ? [h("dt", { key: name }, name), h("dd", { key: name }, value)] : [])),
  );

/** @param {string} base @param {string} current @param {[id: string, label: Content][]} entries */
export const renderTabs = (base, current, entries) =>
  h(
    "nav",
    { class: "tabs", "aria-label": "Views" },
    entries.map(([id, label]) => h("a", { href: `#${base}/${id}`, "aria-current": id === current && "page" }, label)),
  );

/**
 * @template T
 * @typedef {[title: string, cell: (item: T) => Content, style?: string]} Column
 */

/** @template T @param {T[]} items @param {(item: T) => string} key @param {Column<T>[]} columns */
export function renderTable(items, key, columns) {
  const titles = columns.map(([title, , style]) => h("th", { scope: "col", class: style }, title));
  const rows = items.map((item) =>
    h(
      "tr",
      { key: key(item) },
      columns.map(([title, cell, style]) => h("td", { class: style, "data-title": title }, h("div", { class: "cell" }, cell(item)))),
    ),
  );
  return h("div", { class: "table", key: "table" }, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows)));
}

/** @param {{warnings?: string[]}} resource */
export const renderWarnings = ({ warnings = [] }) => warnings.map((warning) => h("p", { class: "notice warn" }, warning));
