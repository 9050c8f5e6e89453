// Editing schedules, and reading their ticks.

const assert = require("node:assert/strict");
const { callAPI, runSteps } = require("../fixture.cjs");
const { clickButton, clickDialogButton, signIn, waitForText } = require("../page.cjs");

const stored = {
  cron: "30 6 1 1 *",
  timeZone: "Asia/Kathmandu",
  channel: "orders",
  document: "a\r\nb",
  contentType: "text/csv",
  registers: { "report.kind": "yearly", "report.note": 'two\n"lines"' },
  overlap: "skip",
};

async function readSchedule() {
  const schedule = await callAPI("GET", "schedules/report");
  return Object.fromEntries(Object.keys(stored).map((key) => [key, schedule[key]]));
}

runSteps({
  async "shows the next tick in the schedule's zone"(page) {
    await callAPI("PUT", "channels/orders", { processor: "external", schema: { properties: { due: { format: "date" } } } });
    await callAPI("PUT", "schedules/report", stored);
    await signIn(page, "/schedules");
    await waitForText(page, /1 Jan \d{4}, 06:30 Asia\/Kathmandu/);
  },

  async "does not replace a schedule with a new one of its name"(page, expectedStatuses) {
    await clickButton(page, "New schedule");
    for (const [label, text] of Object.entries({ Name: "report", Channel: "orders", Cron: "@daily" }))
      await page.getByLabel(label, { exact: true }).fill(text);
    expectedStatuses.push(412);
    await clickDialogButton(page, "Save");
    await waitForText(page, "The schedule report exists already");
    await clickDialogButton(page, "Cancel");
    assert.deepEqual(await readSchedule(), stored);
  },

  async "opens every stored value, and names a wrong cron field"(page, expectedStatuses) {
    await clickButton(page, "Edit");
    const values = await Promise.all(
      ["Time zone", "Content type", "Overlap", "Registers"].map((label) => page.getByLabel(label).inputValue()),
    );
    assert.deepEqual(values, ["Asia/Kathmandu", "text/csv", "skip", 'report.kind=yearly\nreport.note="two\\n\\"lines\\""']);
    expectedStatuses.push(400);
    await page.getByLabel("Cron").fill("0 six * * *");
    await clickDialogButton(page, "Save");
    await waitForText(page, /the hour field "six" is invalid.*0 to 23/);
    await page.getByLabel("Cron").fill("@yearly");
    await clickDialogButton(page, "Save");
    await page.getByRole("cell", { name: "@yearly" }).waitFor();
    assert.deepEqual(await readSchedule(), { ...stored, cron: "@yearly" });
  },

  async "keeps CRLF line endings in an edited document"(page) {
    await clickButton(page, "Edit");
    await page.getByLabel("Document").fill("a\nb\nc");
    await clickDialogButton(page, "Save");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    assert.equal((await readSchedule()).document, "a\r\nb\r\nc");
  },

  async "links a rejected tick, whose error gives the format of a date"(page) {
    await callAPI("PUT", "schedules/ticks", { cron: "* * * * * *", channel: "orders", document: '{"due": "31.12.2025"}' });
    await page.getByRole("row").filter({ hasText: "ticks" }).getByRole("link", { name: "rejected" }).click();
    await page.getByRole("heading", { name: /Message.*rejected/ }).waitFor();
    await waitForText(page, 'at /due: "31.12.2025" is not a valid date: write it like "2025-12-31"');
  },
});
