// Maps the URL fragment to a page.

import { isAllowed, isAllowedForTenant, isRoot } from "./access.js";
import { getRoute } from "./location.js";
import { renderChannelPage } from "./pages/channel.js";
import { renderChannelListPage } from "./pages/channel-list.js";
import { renderEndpointsPage } from "./pages/endpoints.js";
import { renderFlowPage } from "./pages/flow.js";
import { renderGraphPage } from "./pages/graph.js";
import { renderLogsPage } from "./pages/logs.js";
import { renderMessagePage } from "./pages/message.js";
import { renderConfigPage, renderNotificationsPage } from "./pages/notifications.js";
import { renderOverviewPage } from "./pages/overview.js";
import { renderFalloutPage } from "./pages/queue.js";
import { renderSchedulesPage } from "./pages/schedules.js";
import { renderScriptPage } from "./pages/script.js";
import { renderSearchPage } from "./pages/search.js";
import { renderTenantsPage } from "./pages/tenants.js";
import { renderUsagePage } from "./pages/usage.js";
import { renderEmptyState, renderForbiddenPage, renderHeading, renderLink } from "./ui/widgets.js";

/**
 * @typedef {object} Section The pages under #/id.
 * @property {string} id
 * @property {string} [label] Its entry in the menu, if it has one.
 * @property {() => boolean} isOffered Whether the token may open it.
 * @property {(name: string, tab: string) => import("./dom.js").Content} render
 */

/** @type {Section[]} */
const sections = [
  {
    id: "channels",
    label: "Channels",
    isOffered: () => true,
    render: (name, tab) => (name ? renderChannelPage(name, tab) : isAllowed("read") ? renderOverviewPage() : renderChannelListPage()),
  },
  { id: "messages", isOffered: () => isAllowed("follow"), render: renderMessagePage },
  { id: "flow", isOffered: () => isAllowed("read"), render: renderFlowPage },
  { id: "scripts", isOffered: () => isAllowed("deploy"), render: renderScriptPage },
  { id: "search", label: "Search", isOffered: () => isAllowed("read"), render: renderSearchPage },
  { id: "logs", label: "Logs", isOffered: () => isAllowed("read"), render: renderLogsPage },
  { id: "graph", label: "Graph", isOffered: () => isAllowed("read"), render: renderGraphPage },
  { id: "schedules", label: "Schedules", isOffered: () => isAllowed("read"), render: renderSchedulesPage },
  { id: "endpoints", label: "Endpoints", isOffered: () => isAllowed("read"), render: renderEndpointsPage },
  {
    id: "notifications",
    label: "Notifications",
    isOffered: () => isAllowedForTenant("read"),
    render: (name, tab) => (name ? renderConfigPage(name, tab) : renderNotificationsPage()),
  },
  { id: "fallout", label: "Fallout", isOffered: () => isAllowedForTenant("read"), render: renderFalloutPage },
  { id: "usage", label: "Usage", isOffered: () => isAllowed("read"), render: renderUsagePage },
  { id: "tenants", label: "Tenants", isOffered: isRoot, render: renderTenantsPage },
];

export const getMenuSections = () => sections.filter(({ label, isOffered }) => label && isOffered());

function parseRoute() {
  try {
    return getRoute().slice(1).split("/").map(decodeURIComponent);
  } catch {
    return ["unknown"];
  }
}

const renderNotFoundPage = () => [
  renderHeading("Not found"),
  renderEmptyState("There is no such page", "Go back to the ", renderLink("/", "channels"), "."),
];

export function renderCurrentPage() {
  const [first, name = "", tab = ""] = parseRoute();
  const section = sections.find(({ id }) => id === (first || "channels"));
  if (!section) return { section: "", title: "Not found", content: renderNotFoundPage() };
  const content = section.isOffered() ? section.render(name, tab) : renderForbiddenPage();
  return { section: section.id, title: name || (section.label ?? section.id), content };
}
