// The operator's list of tenants, which suspends, resumes and deletes them.

import { encodeQuery, getItems, ProblemError, path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { createLiveRegion } from "../live.js";
import { getParameter } from "../location.js";
import { createActionButton, showToast } from "../ui/actions.js";
import { createFilterInput } from "../ui/filters.js";
import { createDialogButton, renderInput } from "../ui/forms.js";
import { Pager } from "../ui/pager.js";
import { renderBadge, renderEmptyState, renderHeading, renderLink, renderRow, renderTable } from "../ui/widgets.js";
import { createUsageLoader } from "../usage.js";
import { createUsageColumns } from "./usage.js";

/** @typedef {Api.Tenant & {usage?: Api.Usage}} Row */

/** @param {Api.Tenant} tenant */
const createSuspensionButton = ({ name, suspended }) =>
  suspended
    ? createActionButton("Resume", () => requestJSON("POST", path`tenants/${name}/resume`), { done: `Resumed ${name}.` })
    : createActionButton("Suspend", () => requestJSON("POST", path`tenants/${name}/suspend`), {
        confirm: `New work for ${name} will be refused, and its queued messages and schedules will stop. Nothing is discarded.`,
        done: `Suspended ${name}.`,
      });

/** @param {Api.Tenant} tenant */
const createDeleteButton = ({ name }) =>
  createDialogButton(
    "Delete",
    "Delete the tenant",
    () => [
      h(
        "p",
        {},
        `This deletes ${name} with its channels, messages, state, schedules, endpoints, tokens, log and usage. It cannot be undone.`,
      ),
      renderInput("The tenant's name", { name: "name", required: true }, `Type ${name} to confirm.`),
      renderInput("Also delete unfinished and failed messages", { name: "force", type: "checkbox", value: "true" }),
    ],
    async ({ getText }) => {
      if (getText("name") !== name) throw new Error(`The name does not match: type ${name}.`);
      await requestJSON("DELETE", path`tenants/${name}` + encodeQuery({ force: getText("force") }));
      showToast(`Deleted ${name}.`);
    },
    { isPrimary: false, isDestructive: true },
  );

/** @type {import("../ui/widgets.js").Column<Row>[]} */
const columns = [
  [
    "Tenant",
    ({ name, suspended, deleting }) =>
      deleting
        ? renderRow(name, renderBadge("deleting"))
        : renderRow(renderLink(`/usage${encodeQuery({ tenant: name })}`, name), suspended && renderBadge("suspended")),
    "name",
  ],
  ...createUsageColumns((/** @type {Row} */ row) => row.usage),
  ["", (row) => !row.deleting && renderRow(createSuspensionButton(row), row.name !== "default" && createDeleteButton(row)), "actions"],
];

export function renderTenantsPage() {
  /** @type {Pager<Api.Tenant>} */
  const pager = new Pager();
  /** @type {Map<string, ReturnType<typeof createUsageLoader>>} */
  const loaders = new Map();

  /** @param {Api.Tenant} tenant @returns {Promise<Row>} */
  async function addUsage(tenant) {
    if (tenant.deleting) return tenant;
    const loadReport = loaders.get(tenant.name) ?? createUsageLoader({ tenant: tenant.name });
    loaders.set(tenant.name, loadReport);
    try {
      return { ...tenant, usage: (await loadReport()).total };
    } catch (error) {
      // The tenant was deleted after it was listed.
      if (error instanceof ProblemError && error.status === 404) return tenant;
      throw error;
    }
  }

  async function render() {
    /** @type {Api.Tenant[]} */
    const tenants = await getItems("tenants");
    const text = getParameter("filter").trim().toLowerCase();
    const { items, controls } = await pager.slice(tenants.filter(({ name }) => name.toLowerCase().includes(text)));
    if (!items.length) return renderEmptyState("No tenant matches", "Shorten the filter, or clear it.");
    return [renderTable(await Promise.all(items.map(addUsage)), ({ name }) => name, columns), controls];
  }

  const filter = createFilterInput("filter", "Filter tenants", () => pager.reset());
  return [renderHeading("Tenants", "With their usage in the last 24 hours.", filter), createLiveRegion(render)];
}
