// Shows the URL at which the server can be called.

import { h } from "../dom.js";
import { createActionButton } from "./actions.js";

/** Resolves `path` as the API's routes are, so that a proxy's path prefix is kept. @param {string} path */
export const resolveServerURL = (path) => new URL(`.${path}`, location.href).href;

/** @param {string} url */
export const renderURL = (url) => h("code", { class: "url" }, url);

/** Returns nothing on a page that is not a secure context, which has no clipboard. @param {string} url */
export const createCopyButton = (url) =>
  isSecureContext && createActionButton("Copy URL", () => navigator.clipboard.writeText(url), { done: "Copied the URL." });
