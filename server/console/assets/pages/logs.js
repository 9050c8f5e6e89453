// Follows the tenant's log.

import { ConnectionError, encodeQuery, path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { formatCount, formatError } from "../format.js";
import { getParameter } from "../location.js";
import { createChannelSelect } from "../ui/channel-select.js";
import { createFilterInput } from "../ui/filters.js";
import { navigateTo, renderBadge, renderChannelLink, renderEmptyState, renderHeading, renderLink, renderMuted } from "../ui/widgets.js";

const maxLines = 1000;
const waitSeconds = 10;
const responseTimeoutMs = (waitSeconds + 10) * 1000;
const retryDelayMs = 2000;

/** @param {Api.LogEntry} entry */
function renderLine({ time, level, kind, channel, node, id, stored, text }) {
  const date = new Date(time);
  const clock = h("time", { datetime: time, title: `${date.toLocaleString()} ${node ?? ""}` }, date.toLocaleTimeString("en-GB"));
  const shortId = id && h("span", { title: id }, `…${id.slice(-6)}`);
  return h(
    "li",
    { class: kind },
    renderMuted(clock),
    renderBadge({ guest: level, failure: level === "warn" ? "rejected" : "failed", dropped: "dropped" }[kind]),
    channel && renderChannelLink(channel),
    h("span", { class: "text" }, text),
    id && (stored ? renderLink(path`/messages/${id}`, shortId) : renderMuted(shortId)),
  );
}

/**
 * Long-polls the log until `element` leaves the document. After an error it continues from the same cursor, so no entry is skipped.
 * @param {Element} element @param {string} channel
 * @param {() => Promise<void>} waitUntilResumed
 * @param {(entries: Api.LogEntry[], error?: unknown) => void} onResponse
 */
async function followLog(element, channel, waitUntilResumed, onResponse) {
  // A browser has six connections to a host, so a poll must not outlive its page.
  const navigation = new AbortController();
  addEventListener("hashchange", () => navigation.abort(), { once: true });
  let cursor = "";
  let isConnected = false;
  do {
    const query = encodeQuery({ channel, cursor, limit: String(cursor ? maxLines : 200), wait: isConnected ? `${waitSeconds}s` : "" });
    try {
      const signal = AbortSignal.any([navigation.signal, AbortSignal.timeout(responseTimeoutMs)]);
      /** @type {Api.List<Api.LogEntry>} */
      const page = await requestJSON("GET", `logs${query}`, { signal });
      await waitUntilResumed();
      cursor = page.next ?? cursor;
      isConnected = true;
      onResponse(page.items);
    } catch (error) {
      isConnected = false;
      onResponse([], error);
      await new Promise((resolve) => setTimeout(resolve, retryDelayMs));
    }
  } while (element.isConnected);
}

export function renderLogsPage() {
  const channel = getParameter("channel");
  const list = h("ol", { class: "logs tail", tabindex: 0, "aria-label": "Log", hidden: true });
  const errorNotice = h("p", { class: "notice bad", role: "alert", hidden: true });
  const placeholder = renderEmptyState("No log lines yet", "What channels log, and each message that fails, appears here as it happens.");
  const status = h("small", {}, "Connecting…");
  const filter = createFilterInput("filter", "Filter lines", () => updateView(true));
  /** @type {PromiseWithResolvers<void> | undefined} */
  let pause;
  let removedCount = 0;

  /** @param {boolean} isScrolledToEnd */
  function updateView(isScrolledToEnd) {
    const lines = [...list.querySelectorAll("li")];
    const text = filter.value.toLowerCase();
    // A dropped line may have matched, so its notice is always shown.
    for (const line of lines) line.hidden = !line.matches(".dropped") && !line.textContent.toLowerCase().includes(text);
    list.hidden = !lines.length;
    placeholder.hidden = lines.length > 0;
    status.textContent = [
      pause ? "Paused" : errorNotice.hidden ? "Following" : "Reconnecting",
      `${formatCount(lines.filter((line) => !line.hidden).length)} of ${formatCount(lines.length)} lines shown`,
      ...(removedCount ? [`${formatCount(removedCount)} older lines were removed from this view`] : []),
    ].join(" · ");
    if (isScrolledToEnd) list.scrollTop = list.scrollHeight;
  }

  /** @param {Api.LogEntry[]} entries @param {unknown} [error] */
  function appendEntries(entries, error) {
    const isScrolledToEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 24;
    errorNotice.hidden = !error;
    errorNotice.textContent =
      error instanceof ConnectionError ? "The server is not responding, so lines are delayed." : formatError(error ?? "");
    list.append(...entries.map(renderLine));
    for (; list.childElementCount > maxLines; removedCount++) list.firstElementChild?.remove();
    updateView(isScrolledToEnd);
  }

  function togglePause() {
    pause?.resolve();
    pause = pause ? undefined : Promise.withResolvers();
    pauseButton.textContent = pause ? "Resume" : "Pause";
    updateView(!pause);
  }

  const pauseButton = h("button", { type: "button", onclick: togglePause }, "Pause");
  const select = createChannelSelect(channel);
  select.onchange = () => navigateTo(`/logs${encodeQuery({ channel: select.value, filter: filter.value })}`);
  placeholder.hidden = true;
  followLog(list, channel, async () => pause?.promise, appendEntries);
  return [renderHeading("Logs", undefined, filter, select, pauseButton), errorNotice, placeholder, list, status];
}
