// The start page for a token that may not read statistics.

import { getAllowedChannels, isAllowed } from "../access.js";
import { getItems, path } from "../api.js";
import { createLiveRegion } from "../live.js";
import { createForm, renderInput, renderSubmitButton } from "../ui/forms.js";
import {
  navigateTo,
  renderCard,
  renderChannelLink,
  renderCode,
  renderEmptyState,
  renderHeading,
  renderRow,
  renderTable,
  renderTime,
} from "../ui/widgets.js";
import { renderChannelBadges } from "./channel.js";
import { createDeployButton } from "./overview.js";
import { renderNewScriptLink } from "./script.js";

async function loadChannelTable() {
  /** @type {Api.Channel[]} */
  const channels = await getItems("channels");
  if (!channels.length) return renderEmptyState("No channels yet", "Write a script, or deploy a module, to create one.");
  return renderTable(channels, ({ name }) => name, [
    ["Channel", (channel) => renderRow(renderChannelLink(channel.name), renderChannelBadges(channel)), "name"],
    ["Updated", ({ updated }) => renderTime(updated), "number"],
  ]);
}

function renderChoicesForRole() {
  if (isAllowed("describe")) return createLiveRegion(loadChannelTable);
  if (!isAllowed("send"))
    return renderEmptyState("This token is for workers", "Use it with ", renderCode("sluice work"), ", or sign in with another.");
  const openChannelForm = createForm(
    ({ getText }) => navigateTo(path`/channels/${getText("name")}`),
    renderInput("Channel", { name: "name", required: true }),
    renderRow(renderSubmitButton("Open")),
  );
  return renderCard("Send to a channel", getAllowedChannels() ? renderRow(getAllowedChannels()?.map(renderChannelLink)) : openChannelForm);
}

export const renderChannelListPage = () => [
  renderHeading(
    "Channels",
    "Statistics and queues need the role read or admin.",
    isAllowed("deploy") && [createDeployButton(), renderNewScriptLink()],
  ),
  renderChoicesForRole(),
];
