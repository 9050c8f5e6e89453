// Writes or edits a channel's script, tries it on a sample, and deploys it.

import { getAllowedChannels, isAllowed, isChannelAllowed } from "../access.js";
import { encodeQuery, findChannel, getJSON, ProblemError, path, requestJSON } from "../api.js";
import { h } from "../dom.js";
import { formatError, formatVersion } from "../format.js";
import { createAsyncRegion } from "../live.js";
import { askConfirmation } from "../ui/actions.js";
import { discardDraft, keepDraft } from "../ui/drafts.js";
import { createEditor } from "../ui/editor.js";
import { createForm, renderChannelField, renderFieldGrid, renderInput, renderSelect, renderSubmitButton } from "../ui/forms.js";
import {
  renderCard,
  renderChannelLink,
  renderCode,
  renderForbiddenPage,
  renderHeading,
  renderLink,
  renderLinkButton,
  renderMuted,
  renderRow,
  renderWarnings,
} from "../ui/widgets.js";
import { renderSampleFields, renderTrialResult, runTrial } from "./script-trial.js";

/** @typedef {import("../ui/forms.js").Values} Values */

/** @type {Api.Script} */
const template = {
  language: "typescript",
  source: `import type { Context } from "sluice";

// Runs once for each message. The return value is its result.
export default async function (c: Context) {
  const { name } = c.json();
  console.log("greeting", name);
  return { greeting: \`Hello, \${name}!\` };
}
`,
};
const templateSample = '{"name": "Ada"}';

/** Reports whether a channel's current version, or a kept one, is a script. @param {{kind?: string}} version */
export const isScript = ({ kind }) => kind === "javascript" || kind === "typescript";

export const renderNewScriptLink = () => renderLinkButton("/scripts", "Write a script", { isPrimary: true });

/**
 * Asks before a deployment replaces code that the editor was not opened on.
 * @param {Api.Channel | undefined} current @param {Api.Channel | undefined} base
 */
async function confirmReplacement(current, base) {
  if (!current?.version) return true;
  const isEdit = current.name === base?.name && isScript(base);
  if (isEdit && current.version === base.version) return true;
  const cause = isEdit ? `${current.name} was deployed again after you opened it` : `The channel ${current.name} already has code`;
  return askConfirmation("Replace", `${cause}. This script will replace its version ${formatVersion(current.version)}.`);
}

/** @param {Api.Channel} channel */
const renderDeployment = ({ name, version = "", warnings }) => [
  h(
    "p",
    { class: "notice good", role: "status" },
    ["Deployed version ", renderCode(formatVersion(version)), " to ", renderChannelLink(name), ". "],
    isAllowed("send") && renderLink(path`/channels/${name}/send`, "Send it a message"),
  ),
  ...renderWarnings({ warnings }),
];

/** @param {string} draftKey @param {Api.Script} initial @param {Api.Channel} [openedChannel] */
function createWorkbench(draftKey, initial, openedChannel) {
  const editor = createEditor("Source", "source", initial.source);
  const result = h("div", { class: "stack" }, renderMuted("Try runs the script on the sample. It deploys nothing and has no effects."));
  let baseChannel = openedChannel;

  /** @param {Values} values @returns {Api.Script & {fileName: string}} */
  function readScript({ getRaw }) {
    const language = getRaw("language");
    const fileName = (language === initial.language && initial.fileName) || (language === "typescript" ? "handler.ts" : "handler.js");
    return { language, fileName, source: getRaw("source") };
  }

  /** @param {Api.Script} script @param {Api.SourcePosition} [position] */
  function markError({ fileName, source }, position) {
    // With a source map, a position is in the original file and not in this text.
    const isInEditor = position?.file === fileName && source === editor.textarea.value && !source.includes("# sourceMappingURL=data:");
    if (position && isInEditor) editor.markError(position);
  }

  /** @param {string} name @param {Api.Script & {fileName: string}} script */
  async function deployScript(name, { language, fileName, source }) {
    if (!(await confirmReplacement(await findChannel(name), baseChannel))) return [renderMuted("Nothing was deployed.")];
    const entry = baseChannel?.name === name && isScript(baseChannel) ? (baseChannel.entry ?? "") : "";
    const options = { body: source, headers: { "Content-Type": `text/${language}` } };
    baseChannel = /** @type {Api.Channel} */ (
      await requestJSON("PUT", path`channels/${name}/module` + encodeQuery({ fileName, entry }), options)
    );
    if (source === editor.textarea.value) discardDraft(draftKey);
    return renderDeployment(baseChannel);
  }

  /** @param {string} name @param {Api.Script} script @param {Values} values */
  async function tryScript(name, script, values) {
    const trial = await runTrial(name, script, values);
    markError(script, trial.position);
    return renderTrialResult(trial);
  }

  /** @param {Values} values */
  async function submitScript(values) {
    const [name, script] = [values.getText("channel"), readScript(values)];
    const isDeployment = values.getRaw("action") === "deploy";
    editor.clearError();
    result.replaceChildren(renderMuted(isDeployment ? "Deploying…" : "Running…"));
    try {
      result.replaceChildren(
        h("div", { class: "stack" }, await (isDeployment ? deployScript(name, script) : tryScript(name, script, values))),
      );
    } catch (error) {
      if (error instanceof ProblemError) markError(script, /** @type {Api.SourcePosition | undefined} */ (error.problem.position));
      result.replaceChildren(h("pre", { class: "bad", role: "alert", tabindex: 0 }, formatError(error)));
    }
    if (!editor.element.contains(document.activeElement)) result.scrollIntoView({ block: "nearest" });
  }

  function discardChanges() {
    discardDraft(draftKey);
    dispatchEvent(new HashChangeEvent("hashchange"));
  }

  const confirmDiscard = async () =>
    (await askConfirmation("Discard", "Your changes since the last deployment will be lost.")) && discardChanges();
  const sourceCard = h(
    "section",
    { class: "card stack" },
    renderFieldGrid(
      openedChannel
        ? renderInput("Channel", { name: "channel", value: openedChannel.name, readonly: true })
        : renderChannelField("channel", getAllowedChannels() ? undefined : "hello"),
      renderSelect("Language", "language", ["typescript", "javascript"], initial.language),
    ),
    editor.element,
    renderRow(
      renderSubmitButton("Try", { class: false }),
      renderSubmitButton("Deploy", { name: "action", value: "deploy" }),
      h("button", { type: "button", class: "quiet", onclick: confirmDiscard }, "Discard changes"),
      h("small", { class: "optional" }, "Ctrl+Enter tries. Esc, then Tab, leaves the editor."),
    ),
  );
  const sampleCard = renderCard("Sample", renderSampleFields(initial === template ? templateSample : ""));
  const form = createForm(
    submitScript,
    h("div", { class: "workbench" }, sourceCard, h("div", { class: "stack" }, sampleCard, renderCard("Result", result))),
  );
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  return form;
}

/** @param {string} draftKey @param {string} name @param {string} version */
async function loadWorkbench(draftKey, name, version) {
  /** @type {Api.Channel} */
  const channel = await getJSON(path`channels/${name}`);
  if (!version && !isScript(channel)) return createWorkbench(draftKey, template, channel);
  /** @type {Api.Script} */
  const script = await getJSON(path`channels/${name}/source?version=${version || (channel.version ?? "")}`);
  const isEarlier = !channel.version?.startsWith(version);
  const notice = h("p", { class: "notice warn" }, `Version ${formatVersion(version)} was not the current one when you opened it.`);
  return h("div", { class: "stack" }, isEarlier && notice, createWorkbench(draftKey, script, channel));
}

/** @param {string} name Empty for a new channel. @param {string} version Empty for the current one. */
export function renderScriptPage(name, version) {
  if (name && !isChannelAllowed(name)) return renderForbiddenPage();
  const draftKey = path`script/${name}/${version}`;
  const render = () => (name ? createAsyncRegion(() => loadWorkbench(draftKey, name, version)) : createWorkbench(draftKey, template));
  return [
    name
      ? renderHeading(["Script of ", renderChannelLink(name)], undefined, renderLink(path`/channels/${name}/module`, "Versions"))
      : renderHeading("New script", "Write a handler, try it on a sample, and deploy it as a channel."),
    keepDraft(draftKey, render, { confirmUnload: true }),
  ];
}
