// The sign-in page, which asks for a token.

import { storeCredentials } from "../api.js";
import { h } from "../dom.js";
import { createForm, renderInput, renderSubmitButton } from "../ui/forms.js";
import { renderCode, renderLogo } from "../ui/widgets.js";

/** @param {() => Promise<void>} startSession @param {string} [errorMessage] */
export function renderSignInPage(startSession, errorMessage) {
  /** @param {import("../ui/forms.js").Values} values */
  async function signIn(values) {
    storeCredentials({ token: values.getText("token"), tenant: values.getText("tenant") });
    await startSession().catch((error) => {
      storeCredentials(null);
      throw error;
    });
  }
  return h(
    "main",
    { class: "signin card stack" },
    h("h1", { class: "brand" }, renderLogo(), "Sign in to Sluice"),
    errorMessage && h("p", { class: "notice warn", role: "alert" }, errorMessage),
    createForm(
      signIn,
      renderInput("Token", { name: "token", type: "password", required: true }, [
        "By default the first token is in ",
        renderCode("~/.sluice/token"),
        ". Only this tab keeps it.",
      ]),
      h(
        "details",
        {},
        h("summary", {}, "Act for another tenant"),
        renderInput("Tenant", { name: "tenant", placeholder: "default" }, "Only the first token may."),
      ),
      renderSubmitButton("Sign in"),
    ),
  );
}
