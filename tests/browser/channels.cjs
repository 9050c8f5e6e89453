// Creates channels, messages and tokens through the API.

const { readFileSync } = require("node:fs");
const { callAPI, requireEnv, waitUntil } = require("./fixture.cjs");

/** Creates the channel `name` from the module file in the environment variable `variable`. @param {string} name @param {string} variable */
const deployModule = (name, variable = "WORKING_MODULE") => callAPI("PUT", `channels/${name}/module`, readFileSync(requireEnv(variable)));

/** @param {string} name @param {string} source @returns {Promise<{version: string}>} */
const deployScript = (name, source, tenant = "default") =>
  callAPI("PUT", `channels/${name}/module`, Buffer.from(source), { "Content-Type": "text/javascript", "Sluice-Tenant": tenant });

/** @param {string} channel @param {unknown[]} documents @param {object} fields Added to each message. @returns {Promise<string[]>} */
const emitDocuments = async (channel, documents, fields = {}) =>
  (await callAPI("POST", "emit", { messages: documents.map((document) => ({ channel, document, ...fields })) })).ids;

/** Emits each document, waits for the outcomes, and returns the ids. @param {string} channel @param {string[]} documents */
async function emitAndWait(channel, documents) {
  const ids = await emitDocuments(channel, documents);
  await Promise.all(ids.map((id) => callAPI("GET", `messages/${id}?wait=1m`)));
  return ids;
}

/** @param {string} channel @param {string} queue @param {number} expected */
const waitForQueueSize = (channel, queue, expected) =>
  waitUntil(
    `${channel} has ${expected} messages in ${queue}`,
    async () => ((await callAPI("GET", `channels/${channel}/queues`))[queue] ?? 0) === expected,
  );

/** @param {string} role @param {string[]} [channels] @returns {Promise<string>} */
const issueToken = async (role, channels) => (await callAPI("POST", "tokens", { role, channels })).token;

module.exports = { deployModule, deployScript, emitAndWait, emitDocuments, issueToken, waitForQueueSize };
