// Lists, adds, edits and deletes schedules.

import { isAllowed, isAllowedForTenant } from "../access.js";
import { getItems, path, requestJSON, saveResource } from "../api.js";
import { h } from "../dom.js";
import { formatRelativeTime, formatZonedTime, restoreLineEndings } from "../format.js";
import { createLiveRegion } from "../live.js";
import { createActionButton, showToast } from "../ui/actions.js";
import { createDialogButton, renderChannelField, renderFieldGrid, renderInput, renderSelect, renderTextarea } from "../ui/forms.js";
import { readRegistersField, renderRegistersField } from "../ui/registers.js";
import {
  renderBadge,
  renderChannelLink,
  renderCode,
  renderEmptyState,
  renderHeading,
  renderLink,
  renderMuted,
  renderRow,
  renderTable,
  renderTime,
  renderWarnings,
} from "../ui/widgets.js";

/** @param {Api.Schedule} [stored] */
function renderScheduleFields(stored) {
  const { name, cron, channel, document, contentType, registers, overlap } = stored ?? {};
  const timeZone = stored ? stored.timeZone : Intl.DateTimeFormat().resolvedOptions().timeZone;
  return [
    renderFieldGrid(
      renderInput("Name", { name: "name", required: true, value: name, readonly: Boolean(stored) }),
      renderChannelField("channel", channel),
      renderInput("Cron", { name: "cron", required: true, value: cron, placeholder: "0 6 * * MON-FRI" }, "Or @hourly, or @every 90s."),
      renderInput("Time zone", { name: "timeZone", value: timeZone, placeholder: "UTC" }),
      renderSelect("Overlap", "overlap", ["allow", "skip", "queue"], overlap, "While the previous message is unfinished."),
      renderInput("Content type", { name: "contentType", value: contentType }),
    ),
    renderTextarea("Document", { name: "document" }, document),
    renderRegistersField(registers),
  ];
}

/** @param {Api.Schedule | undefined} stored @param {import("../ui/forms.js").Values} values */
async function saveSchedule(stored, values) {
  const { getText, getRaw } = values;
  const { document = "", overlap, revision } = stored ?? {};
  const schedule = {
    cron: getText("cron"),
    timeZone: getText("timeZone"),
    channel: getText("channel"),
    document: restoreLineEndings(getRaw("document"), document),
    contentType: getText("contentType"),
    registers: readRegistersField(values),
    overlap: getText("overlap") === (overlap ?? "allow") ? overlap : getText("overlap"),
  };
  await saveResource("schedule", getText("name"), schedule, revision);
  showToast(`Saved ${getText("name")}.`);
}

/** @param {Api.Schedule} [stored] The schedule to edit. Without it, the dialog creates one. */
const createEditButton = (stored) =>
  createDialogButton(
    stored ? "Edit" : "New schedule",
    "Save",
    () => renderScheduleFields(stored),
    (values) => saveSchedule(stored, values),
    { isPrimary: !stored },
  );

/** @param {Api.Schedule} schedule */
function renderLastTick({ last, lastMessage = "", lastOutcome, warnings }) {
  if (!lastOutcome) return renderTime(last);
  const { state, queue, error } = lastOutcome;
  const badge = renderBadge(queue === "fallout" ? "rejected" : queue === "failure" ? "failed" : state);
  // If the channel is missing, the message is in the tenant's fallout queue.
  const isVisible = isAllowedForTenant("read") || !warnings;
  return [
    renderRow(isVisible ? renderLink(path`/messages/${lastMessage}`, badge) : badge, renderTime(last)),
    error && h("code", { class: "excerpt muted" }, error),
  ];
}

/** @param {Api.Schedule} schedule */
const renderNextTick = ({ next, timeZone = "UTC" }) =>
  next ? [h("div", {}, formatZonedTime(next, timeZone)), renderMuted(formatRelativeTime(next))] : renderMuted();

/** @param {string} name */
const createDeleteButton = (name) =>
  createActionButton("Delete", () => requestJSON("DELETE", path`schedules/${name}`), {
    confirm: `${name} will emit no more messages.`,
    done: `Deleted ${name}.`,
  });

export const renderSchedulesPage = () => [
  renderHeading("Schedules", "Each emits one message per tick, however many nodes run.", isAllowed("administer") && createEditButton()),
  createLiveRegion(async () => {
    /** @type {Api.Schedule[]} */
    const schedules = await getItems("schedules");
    if (!schedules.length)
      return renderEmptyState("No schedules yet", "Set one here, or declare it in the manifest and run ", renderCode("sluice apply"), ".");
    return renderTable(schedules, ({ name }) => name, [
      ["Schedule", (schedule) => [schedule.name, h("div", { class: "muted" }, renderCode(schedule.cron))], "name"],
      ["Channel", ({ channel }) => renderChannelLink(channel), "wrapped"],
      ["Last tick", (schedule) => [renderLastTick(schedule), renderWarnings(schedule)].flat(), "wide"],
      ["Next tick", renderNextTick, "wrapped"],
      ["", (schedule) => isAllowed("administer") && renderRow(createEditButton(schedule), createDeleteButton(schedule.name)), "actions"],
    ]);
  }),
];
