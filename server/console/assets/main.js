// Starts the console: signs in, and shows the page for the URL fragment.

import { loadIdentity } from "./access.js";
import { getCredentials, storeCredentials } from "./api.js";
import { h } from "./dom.js";
import { formatError } from "./format.js";
import { renderHeader } from "./header.js";
import { staleNotice } from "./live.js";
import { renderSignInPage } from "./pages/signin.js";
import { clearHistory } from "./rates.js";
import { renderCurrentPage } from "./routes.js";
import { discardAllDrafts } from "./ui/drafts.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));

/** @param {string} [errorMessage] */
function showSignIn(errorMessage) {
  window.onhashchange = null;
  clearHistory();
  discardAllDrafts();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = "Sign in · Sluice";
  app.replaceChildren(renderSignInPage(startSession, errorMessage));
  app.querySelector("input")?.focus();
}

/** @param {string} [errorMessage] */
function signOut(errorMessage) {
  storeCredentials(null);
  showSignIn(errorMessage);
}

async function startSession() {
  const identity = await loadIdentity();
  const showPage = () => {
    const wasOnTab = document.activeElement?.closest(".tabs");
    const { section, title, content } = renderCurrentPage();
    const main = h("main", { class: "stack", tabindex: -1 }, staleNotice, content);
    document.title = `${title} · Sluice`;
    app.replaceChildren(...renderHeader(identity, section, () => signOut()), main);
    const tab = main.querySelector(".tabs [aria-current]");
    tab?.scrollIntoView({ block: "nearest" });
    if (wasOnTab && tab instanceof HTMLElement) return tab.focus();
    main.focus();
    scrollTo(0, 0);
  };
  window.onhashchange = showPage;
  showPage();
}

addEventListener("unauthorized", () => window.onhashchange && signOut("The token is no longer valid. Sign in with another."));

if (getCredentials()) startSession().catch((error) => showSignIn(formatError(error)));
else showSignIn();
