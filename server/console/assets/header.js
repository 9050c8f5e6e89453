// The bar at the top of every page.

import { isAllowed } from "./access.js";
import { path } from "./api.js";
import { h } from "./dom.js";
import { getMenuSections } from "./routes.js";
import { createForm } from "./ui/forms.js";
import { navigateTo, renderBadge, renderLogo } from "./ui/widgets.js";

/** @param {Api.Identity} identity @param {string} section @param {() => void} signOut */
export function renderHeader(identity, section, signOut) {
  const links = getMenuSections().map(({ id, label }) => h("a", { href: `#/${id}`, "aria-current": id === section && "page" }, label));
  const searchForm = createForm(
    (values) => navigateTo(path`/messages/${values.getText("id")}`),
    h("input", { name: "id", type: "search", required: true, placeholder: "Message id", "aria-label": "Message id" }),
  );
  return [
    h(
      "header",
      { class: "top" },
      h("a", { class: "brand", href: "#/" }, renderLogo(), "Sluice"),
      h("nav", { "aria-label": "Sections" }, links),
      isAllowed("follow") && h("search", {}, searchForm),
      h(
        "div",
        { class: "row identity" },
        h("span", { class: "muted", title: identity.principal }, identity.tenant),
        renderBadge(identity.role),
        h("button", { type: "button", class: "quiet", onclick: signOut }, "Sign out"),
      ),
    ),
  ];
}
