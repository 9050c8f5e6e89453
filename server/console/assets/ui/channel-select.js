// A control that selects one channel, or all of them.

import { getItems } from "../api.js";
import { h } from "../dom.js";

/** @param {string} [selected] It is listed even if no such channel exists. */
export function createChannelSelect(selected) {
  const select = h(
    "select",
    { name: "channel", "aria-label": "Channel" },
    h("option", { value: "" }, "All channels"),
    selected && h("option", { selected: true }, selected),
  );
  /** @type {Promise<Api.Channel[]>} */ (getItems("channels")).then(
    (channels) => select.append(...channels.filter(({ name }) => name !== selected).map(({ name }) => h("option", {}, name))),
    () => select.append(h("option", { disabled: true }, "The channels could not be loaded")),
  );
  return select;
}
