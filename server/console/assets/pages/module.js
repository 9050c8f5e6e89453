// Uploading a module, and the versions that a channel keeps.

import { isAllowed } from "../access.js";
import { encodeQuery, getItems, getJSON, ProblemError, path, request, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { formatBytes, formatCount, formatCountWithNoun, formatVersion } from "../format.js";
import { createAsyncRegion, createLiveRegion } from "../live.js";
import { createActionButton, openDialog, showToast } from "../ui/actions.js";
import { discardDraft, keepDraft } from "../ui/drafts.js";
import { abortSubmission, createForm, renderInput, renderSubmitButton } from "../ui/forms.js";
import {
  renderBadge,
  renderCard,
  renderCode,
  renderEmptyState,
  renderLink,
  renderLinkButton,
  renderMessageLink,
  renderMuted,
  renderRow,
  renderTable,
  renderTime,
} from "../ui/widgets.js";
import { isScript } from "./script.js";

/** @param {string} [entry] */
export function renderModuleFields(entry) {
  const fileInput = h("input", { type: "file", name: "module", accept: ".wasm", required: true, "aria-label": "Module" });
  const dropZone = h("label", { class: "drop" }, "Drop a .wasm file here", fileInput);
  dropZone.ondragover = (event) => {
    event.preventDefault();
    dropZone.classList.add("over");
  };
  dropZone.ondragleave = () => dropZone.classList.remove("over");
  dropZone.ondrop = (event) => {
    event.preventDefault();
    dropZone.classList.remove("over");
    if (event.dataTransfer?.files.length === 1) fileInput.files = event.dataTransfer.files;
    else showToast("Drop one file: the module.", "bad");
    fileInput.dispatchEvent(new Event("input", { bubbles: true }));
  };
  return [
    dropZone,
    renderInput("Entry", { name: "entry", placeholder: "process", value: entry }, "The export to run, unless it is the usual one."),
    h("label", { class: "while-busy row muted" }, h("progress"), "Uploading and compiling. A large module can take a minute."),
  ];
}

/** @param {string} name @param {string} deploymentId */
async function cancelDeployment(name, deploymentId) {
  showToast(`Cancelling the deployment to ${name}…`);
  try {
    await request("POST", path`channels/${name}/deployments/${deploymentId}/cancel`);
    showToast(`Cancelled the deployment to ${name}.`);
  } catch (error) {
    const isCommitted = error instanceof ProblemError && error.status === 409;
    if (isCommitted) showToast(`The cancellation was too late: ${name} runs the new version. Roll it back on its Module tab.`, "bad");
    else showToast(`The cancellation could not be confirmed: check the versions of ${name}.`, "bad");
  }
}

/** @param {string} name @param {import("../ui/forms.js").Values} values @param {AbortSignal} signal Cancels the deployment. */
export async function uploadModule(name, values, signal) {
  // crypto.randomUUID is absent from a page that is served over plain HTTP.
  const deploymentId = crypto.getRandomValues(new BigUint64Array(2)).join("-");
  const query = encodeQuery({ entry: values.getText("entry"), force: values.getText("force"), deployment: deploymentId });
  /** @type {Api.Channel} */
  const channel = await requestJSON("PUT", path`channels/${name}/module` + query, { body: values.getFile("module"), signal }).catch(
    async (error) => {
      if (signal.aborted) await cancelDeployment(name, deploymentId);
      throw error;
    },
  );
  showToast(`Deployed version ${formatVersion(channel.version ?? "")} to ${name}.`);
}

/** @param {Api.UpgradeResult} result */
function showRefusals({ refused, refusals = [] }) {
  const dialog = openDialog(`${formatCountWithNoun(refused, "message")} could not be upgraded`, [
    renderTable(refusals, ({ id }) => id, [["Message and reason", ({ id, error }) => [renderMessageLink(id), h("p", {}, error)], "wide"]]),
    refused > refusals.length && renderMuted(`The first ${formatCount(refusals.length)} are listed.`),
    renderRow(h("button", { type: "button", onclick: () => dialog.close() }, "Close")),
  ]);
}

/** @param {string} name */
function renderUpgradeAction(name) {
  async function upgradeMessages() {
    /** @type {Api.UpgradeResult} */
    const result = await requestJSON("POST", path`channels/${name}/upgrade`);
    if (result.refused) showRefusals(result);
    return result;
  }
  const button = createActionButton("Upgrade messages", upgradeMessages, {
    confirm:
      "Each waiting or failed message will continue on the current version, if that would have performed the same operations so far.",
    done: ({ count }) => `Upgraded ${formatCountWithNoun(count, "message")}.`,
  });
  return renderRow(button, renderMuted("A message that has waited stays on the version that it began with."));
}

/** @param {string} name */
async function loadVersionTable(name) {
  /** @type {Api.Version[]} */
  const versions = await getItems(path`channels/${name}/versions`);
  if (!versions.length)
    return renderEmptyState(
      "No module yet",
      isAllowed("deploy") ? [renderLink(path`/scripts/${name}`, "Write a script"), ", or build a module with "] : "Build one with ",
      renderCode("sluice build"),
      " and upload it. A channel with another processor needs none.",
    );
  /** @param {Api.Version} target */
  const createRollBackButton = (target) =>
    createActionButton("Roll back", () => requestJSON("POST", path`channels/${name}/rollback?version=${target.version}`), {
      confirm: `New messages will run on version ${formatVersion(target.version)}. Running ones finish on the version that they began with.`,
      done: "Rolled back.",
    });
  const table = renderTable(versions, (entry) => entry.version, [
    ["Version", (entry) => renderRow(renderCode(formatVersion(entry.version)), entry.current && renderBadge("current"))],
    ["Entry", (entry) => renderCode(entry.entry ?? (isScript(entry) ? "default" : "process")), "optional"],
    ["Size", (entry) => formatBytes(entry.size), "number optional"],
    ["Deployed", (entry) => renderTime(entry.deployed)],
    [
      "",
      (entry) =>
        isAllowed("deploy") &&
        renderRow(
          isScript(entry) && renderLink(path`/scripts/${name}/${entry.version}`, "Source"),
          !entry.current && createRollBackButton(entry),
        ),
      "actions",
    ],
  ]);
  const isEditable = isAllowed("deploy") && versions.some((entry) => entry.current && isScript(entry));
  return [
    isEditable && renderRow(renderLinkButton(path`/scripts/${name}`, "Edit the script", { isPrimary: true })),
    table,
    versions.length > 1 && isAllowed("administer") && renderUpgradeAction(name),
  ];
}

/** @param {string} name */
export function renderModuleView(name) {
  const draftKey = `module ${name}`;
  /** @param {import("../ui/forms.js").Values} values @param {AbortSignal} signal */
  async function deploy(values, signal) {
    await uploadModule(name, values, signal);
    discardDraft(draftKey);
  }
  async function loadUploadForm() {
    /** @type {Api.Channel} */
    const { entry, processor } = await getJSON(path`channels/${name}`);
    const force =
      processor !== "wasm" &&
      isAllowed("administer") &&
      renderInput(
        `Replace the ${processor} processor`,
        { name: "force", type: "checkbox", value: "true" },
        "This removes the records setting, and runs the queued messages on the module.",
      );
    const cancelButton = h("button", { type: "button", class: "while-busy", onclick: () => abortSubmission(form) }, "Cancel");
    const form = createForm(deploy, renderModuleFields(entry), force, renderRow(renderSubmitButton("Deploy"), cancelButton));
    return form;
  }
  return h(
    "div",
    { class: "split" },
    isAllowed("deploy") &&
      renderCard(
        "Upload",
        keepDraft(draftKey, () => createAsyncRegion(loadUploadForm)),
      ),
    createLiveRegion(() => loadVersionTable(name)),
  );
}
