// Deletes a channel, after naming what depends on it.

import { getAllowedChannels } from "../access.js";
import { getItems, path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { formatCount } from "../format.js";
import { loadGraph } from "../graph/model.js";
import { createActionButton } from "../ui/actions.js";
import { discardDraft } from "../ui/drafts.js";
import { navigateTo } from "../ui/widgets.js";

const maxListedDependents = 20;

/** Describes each resource that sends messages to the channel `name`. @param {string} name */
async function loadDependents(name) {
  const [{ links }, hooks, endpoints] = await Promise.all([
    loadGraph(),
    /** @type {Promise<{id: string, channel: string}[]>} */ (getItems("hooks")),
    /** @type {Promise<{name: string, channel: string}[]>} */ (getItems("endpoints")),
  ]);
  return [
    ...links
      .filter(({ from, to }) => to.id === name && from !== to)
      .map(({ from, labels }) => `The ${from.kind} ${from.name} (${labels.join(", ")})`),
    ...hooks.filter(({ channel }) => channel === name).map(({ id }) => `The webhook ${id}`),
    ...endpoints.filter(({ channel }) => channel === name).map((endpoint) => `The endpoint ${endpoint.name}`),
  ];
}

/** @param {string} name */
async function loadConfirmation(name) {
  const dependents = await loadDependents(name);
  const listed = dependents.slice(0, maxListedDependents);
  if (dependents.length > listed.length) listed.push(`${formatCount(dependents.length - listed.length)} more`);
  const list = h(
    "ul",
    {},
    listed.map((dependent) => h("li", {}, dependent)),
  );
  return [
    h("p", {}, `This deletes ${name} with its settings, versions and state, and cannot be undone.`),
    listed.length > 0 && h("div", { class: "notice warn" }, "These send to it, and their messages will no longer be delivered:", list),
    getAllowedChannels() && h("small", {}, "Channels that this token cannot see may also send to it."),
  ];
}

/** @param {string} name */
export function createDeleteChannelButton(name) {
  async function deleteChannel() {
    await requestJSON("DELETE", path`channels/${name}`);
    for (const tab of ["settings", "send", "module"]) discardDraft(`${tab} ${name}`);
    navigateTo("/");
  }
  return createActionButton("Delete channel", deleteChannel, { confirm: () => loadConfirmation(name), done: `Deleted ${name}.` });
}
