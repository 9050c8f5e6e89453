// Holds the signed-in identity, so that pages offer only the actions that the server allows.

import { getJSON, path } from "./api.js";

/** @type {Api.Identity | undefined} */
let identity;

/** The roles, other than admin, that may perform each action. */
const rolesByAction = {
  read: ["read"],
  describe: ["read", "deploy"],
  follow: ["read", "send"],
  deploy: ["deploy"],
  send: ["send"],
  administer: [],
};

export async function loadIdentity() {
  identity = /** @type {Api.Identity} */ (await getJSON("whoami"));
  // The first token may name any tenant, so only a request for the tenant shows that it exists.
  if (identity.root) await getJSON(path`tenants/${identity.tenant}`);
  return identity;
}

/** Returns the channels to which the token is restricted, or undefined if it may use all. */
export const getAllowedChannels = () => identity?.channels;

/** @param {string} name */
export const isChannelAllowed = (name) => getAllowedChannels()?.includes(name) ?? true;

/** Reports whether the token's role may perform `action` on the token's channels. @param {keyof typeof rolesByAction} action */
export const isAllowed = (action) => ["admin", ...rolesByAction[action]].includes(identity?.role ?? "");

/** Is `isAllowed` for a resource of the whole tenant, which a restricted token cannot use. @param {keyof typeof rolesByAction} action */
export const isAllowedForTenant = (action) => isAllowed(action) && !getAllowedChannels();

/** Reports whether the token is the server's first, which manages tenants. */
export const isRoot = () => Boolean(identity?.root);
