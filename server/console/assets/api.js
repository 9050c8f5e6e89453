// Calls the HTTP API with the credentials in this tab's session storage.

import { parseExactJSON } from "./json.js";

/** @typedef {{token: string, tenant: string}} Credentials */
/** @typedef {{body?: BodyInit, headers?: Record<string, string>, signal?: AbortSignal}} Options */

const storageKey = "sluice.credentials";
const readTimeoutMs = 60_000;

/** No node responded, so a write may or may not have been applied. */
export class ConnectionError extends Error {
  message = "The server is not responding. Check that it is running.";
}

/** The server refused a request. */
export class ProblemError extends Error {
  /** @param {number} status @param {Api.Problem} problem */
  constructor(status, problem) {
    super(problem.detail ?? `The server responded with status ${status}.`);
    this.status = status;
    this.problem = problem;
  }
}

/** @returns {Credentials | null} */
export const getCredentials = () => JSON.parse(sessionStorage.getItem(storageKey) ?? "null");

/** @param {Credentials | null} value */
export const storeCredentials = (value) =>
  value ? sessionStorage.setItem(storageKey, JSON.stringify(value)) : sessionStorage.removeItem(storageKey);

/**
 * A template tag that encodes each value as a URL component.
 * @param {TemplateStringsArray} parts @param {string[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** @param {Record<string, string>} parameters Empty values are omitted. */
export const encodeQuery = (parameters) => `?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;

/**
 * The headers that make a write fail if the resource has changed since it was read.
 * @param {string} [revision] Without one, the resource must not exist. @returns {Record<string, string>}
 */
export const requireRevision = (revision) => (revision ? { "If-Match": `"${revision}"` } : { "If-None-Match": "*" });

/**
 * Creates or replaces a resource, unless it has changed since it was read.
 * @param {"schedule" | "endpoint"} kind @param {string} name @param {object} resource
 * @param {string} [revision] Without one, the resource must not exist.
 */
export const saveResource = (kind, name, resource, revision) =>
  requestJSON("PUT", path`${kind}s/${name}`, { body: JSON.stringify(resource), headers: requireRevision(revision) }).catch((error) => {
    const isNameTaken = !revision && error instanceof ProblemError && error.status === 412;
    throw isNameTaken ? new Error(`The ${kind} ${name} exists already: choose another name, or use its Edit button.`) : error;
  });

/** @param {string} method @param {string} route @param {Options} options */
export async function request(method, route, { body, headers, signal } = {}) {
  const { token, tenant } = getCredentials() ?? {};
  const requestHeaders = new Headers({ ...headers, Authorization: `Bearer ${token}` });
  if (tenant && !requestHeaders.has("Sluice-Tenant")) requestHeaders.set("Sluice-Tenant", tenant);
  const response = await fetch(`v1/${route}`, { method, body, headers: requestHeaders, signal, cache: "no-store" }).catch((error) => {
    throw error.name === "AbortError" ? error : new ConnectionError();
  });
  if (response.ok) return response;
  /** @type {Api.Problem} */
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401 && token === getCredentials()?.token) dispatchEvent(new Event("unauthorized"));
  // Without a problem, these come from a proxy.
  if (!problem.detail && [502, 503, 504].includes(response.status)) throw new ConnectionError();
  throw new ProblemError(response.status, problem);
}

/**
 * @template T
 * @param {string} method @param {string} route @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function requestJSON(method, route, options) {
  return JSON.parse((await (await request(method, route, options)).text()) || "null");
}

/** @template T @param {string} route @returns {Promise<T>} */
export const getJSON = (route) => requestJSON("GET", route, { signal: AbortSignal.timeout(readTimeoutMs) });

/** Is `getJSON` without rounding numbers, for a resource that has a schema. @template T @param {string} route @returns {Promise<T>} */
export const getExactJSON = async (route) => /** @type {T} */ (parseExactJSON(await (await request("GET", route)).text()));

/** @template T @param {string} route @returns {Promise<T[]>} */
export const getItems = async (route) => /** @type {Api.List<T>} */ (await getJSON(route)).items;

/** @param {string} name @returns {Promise<Api.Channel | undefined>} */
export const findChannel = (name) =>
  /** @type {Promise<Api.Channel>} */ (getJSON(path`channels/${name}`)).catch((error) => {
    if (error instanceof ProblemError && error.status === 404) return undefined;
    throw error;
  });

/** @param {string} ref */
export const fetchPayload = async (ref) => (await request("GET", path`payloads/${ref}`)).blob();
