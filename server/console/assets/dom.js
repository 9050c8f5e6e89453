// Builds and updates elements. A string always becomes a text node.

/** @typedef {Node | string | false | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Content */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/** @param {Content[]} content */
const flattenContent = (content) => content.flat(2).filter((leaf) => leaf !== false && leaf !== undefined && leaf !== "");

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function is an event handler, and `key` identifies the element to `patchContent`.
 * @param {Content[]} content
 */
function initializeElement(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const leaf of flattenContent(content)) element.append(/** @type {Node | string} */ (leaf));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {Content[]} content
 */
export const h = (tag, attributes = {}, ...content) => initializeElement(document.createElement(tag), attributes, content);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Content[]} content */
export const svg = (tag, attributes = {}, ...content) =>
  initializeElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);

/**
 * Replaces the content of `element`, reusing matching nodes to preserve the focus, selection and scroll position.
 * @param {Element} element @param {Content} content
 */
export const patchContent = (element, content) => patchChildren(element, h("div", {}, content));

/** @param {Element} parent */
function indexChildrenByKey(parent) {
  /** @type {Map<string, number>} */
  const countsByKind = new Map();
  return new Map(
    [...parent.childNodes].map((node) => {
      const kind = `${node.nodeName} ${node instanceof Element ? node.getAttribute("key") : ""}`;
      countsByKind.set(kind, (countsByKind.get(kind) ?? 0) + 1);
      return [`${kind} ${countsByKind.get(kind)}`, node];
    }),
  );
}

/** @param {Element} current @param {Element} desired */
function patchChildren(current, desired) {
  const before = indexChildrenByKey(current);
  const after = indexChildrenByKey(desired);
  const focusedIndex = [...current.children].findIndex((child) => child.contains(document.activeElement));
  for (const [id, node] of before) if (!after.has(id)) node.remove();
  let position = current.firstChild;
  for (const [id, node] of after) {
    const reused = before.get(id);
    if (reused) patchNode(reused, node);
    if (reused?.contains(document.activeElement)) {
      // Moving a focused node blurs it, so move the preceding nodes to the end instead. Later iterations reinsert them.
      while (position && position !== reused) {
        const next = position.nextSibling;
        current.append(position);
        position = next;
      }
    }
    if (reused === position) position = reused.nextSibling;
    else current.insertBefore(reused ?? node, position);
  }
  if (focusedIndex >= 0 && !current.contains(document.activeElement)) restoreFocus(current, focusedIndex);
}

/**
 * Focuses the table row that replaced the removed child at `index`, or else `parent`. It never focuses a control, which a repeated key
 * press would activate.
 * @param {Element} parent @param {number} index
 */
function restoreFocus(parent, index) {
  const target = parent instanceof HTMLTableSectionElement ? (parent.children[index] ?? parent.lastElementChild) : parent;
  if (!(target instanceof HTMLElement)) return;
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

/** Reports whether the attribute `name` is interaction state, which a patch keeps. @param {Element} element @param {string} name */
const isStateAttribute = (element, name) =>
  (name === "tabindex" && element === document.activeElement) || (name === "aria-busy" && element instanceof HTMLButtonElement);

/** @param {Node} current @param {Node} desired */
function patchNode(current, desired) {
  if (!(current instanceof Element && desired instanceof Element)) {
    if (current.nodeValue !== desired.nodeValue) current.nodeValue = desired.nodeValue;
    return;
  }
  for (const name of current.getAttributeNames())
    if (!desired.hasAttribute(name) && !isStateAttribute(current, name)) current.removeAttribute(name);
  for (const { name, value } of desired.attributes) if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  if (current instanceof HTMLButtonElement && desired instanceof HTMLButtonElement) current.onclick = desired.onclick;
  patchChildren(current, desired);
}
