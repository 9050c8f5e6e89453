// Filter and order controls whose values are URL parameters. Pages read them with getParameter.

import { h } from "../dom.js";
import { getParameter, setParameters } from "../location.js";

/**
 * Fills `control` from the URL parameter `name`, and writes each edit back.
 * @template {HTMLInputElement | HTMLSelectElement} C
 * @param {string} name @param {C} control @param {() => unknown} onChange
 */
export function bindToParameter(name, control, onChange) {
  if (getParameter(name)) control.value = getParameter(name);
  control.addEventListener("input", () => {
    setParameters({ [name]: control.value });
    onChange();
  });
  return control;
}

/** @param {string} name @param {string} label @param {() => unknown} onChange */
export const createFilterInput = (name, label, onChange) =>
  bindToParameter(name, h("input", { type: "search", placeholder: label, "aria-label": label }), onChange);
