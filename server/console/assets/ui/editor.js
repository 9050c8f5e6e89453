// A source editor: a transparent textarea over a highlighted copy of its text, with line numbers and an error marker.

import { h } from "../dom.js";

const indentUnit = "  ";
const maxHighlightedCharacters = 50_000;

const keywords =
  "as async await break case catch class const continue default delete do else export extends false finally for from function if " +
  "import in instanceof interface let new null of return switch this throw true try type typeof undefined var void while yield";
/** Each group's name is a CSS class. An unterminated comment or string also matches, so that the scan takes linear time. */
const tokenPattern = new RegExp(
  [
    String.raw`(?<comment>//.*|/\*[^]*?(?:\*/|$))`,
    String.raw`(?<string>"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|\x60(?:[^\x60\\]|\\[^])*\x60?)`,
    String.raw`(?<![\w$.])(?:(?<literal>\d[\w.]*)|(?<keyword>${keywords.replaceAll(" ", "|")})(?![\w$]))`,
  ].join("|"),
  "g",
);

/** @param {string} source */
function highlightSource(source) {
  if (source.length > maxHighlightedCharacters) return [source];
  const parts = [];
  let offset = 0;
  for (const { 0: token, index, groups = {} } of source.matchAll(tokenPattern)) {
    parts.push(source.slice(offset, index), h("span", { class: Object.keys(groups).find((name) => groups[name]) }, token));
    offset = index + token.length;
  }
  return [...parts, source.slice(offset)];
}

/** Replaces the selection. Unlike `setRangeText`, this keeps the undo history. @param {string} text */
const insertText = (text) => document.execCommand(text ? "insertText" : "delete", false, text);

/** @param {HTMLTextAreaElement} textarea */
const getLineStart = ({ value, selectionStart }) => value.slice(0, selectionStart).lastIndexOf("\n") + 1;

/** @param {HTMLTextAreaElement} textarea @param {boolean} isOutdent */
function indentSelection(textarea, isOutdent) {
  const { value, selectionStart, selectionEnd } = textarea;
  if (selectionStart === selectionEnd && !isOutdent) return void insertText(indentUnit);
  const start = getLineStart(textarea);
  const lines = value.slice(start, selectionEnd);
  const replacement = isOutdent ? lines.replace(/^( {1,2}|\t)/gm, "") : lines.replace(/^(?=.)/gm, indentUnit);
  if (replacement === lines) return;
  textarea.setSelectionRange(start, selectionEnd);
  insertText(replacement);
  if (selectionStart !== selectionEnd) textarea.setSelectionRange(start, start + replacement.length);
}

/** @param {HTMLTextAreaElement} textarea */
function insertIndentedLine(textarea) {
  const line = textarea.value.slice(getLineStart(textarea), textarea.selectionStart);
  insertText(`\n${line.match(/^[ \t]*/)?.[0]}${/[{[(]$/.test(line) ? indentUnit : ""}`);
}

/** @param {HTMLTextAreaElement} textarea */
function bindIndentationKeys(textarea) {
  let isAfterEscape = false;
  textarea.addEventListener("keydown", (event) => {
    if (event.key === "Shift" || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    // Tab moves the focus after Escape, so that the keyboard can leave the editor.
    const isIndent = event.key === "Tab" && !isAfterEscape;
    isAfterEscape = event.key === "Escape";
    if (!isIndent && event.key !== "Enter") return;
    event.preventDefault();
    if (isIndent) indentSelection(textarea, event.shiftKey);
    else insertIndentedLine(textarea);
  });
}

/** @param {string} label @param {string} name The name of the form field. @param {string} source */
export function createEditor(label, name, source) {
  const textarea = h("textarea", { name, "aria-label": label, spellcheck: "false", autocapitalize: "off", wrap: "off" }, source);
  const gutter = h("pre", { class: "gutter", "aria-hidden": "true" });
  const highlighted = h("pre", { "aria-hidden": "true" });
  const marker = h("div", { class: "marker", hidden: true });
  const element = h("div", { class: "editor" }, gutter, h("div", { class: "source" }, marker, highlighted, textarea));

  function clearError() {
    marker.hidden = true;
  }

  function redraw() {
    clearError();
    gutter.textContent = Array.from(textarea.value.split("\n"), (_, index) => index + 1).join("\n");
    highlighted.replaceChildren(h("span", {}, highlightSource(`${textarea.value}\n`)));
  }

  /** Marks a line until the next edit, and moves the caret to the column. @param {{line: number, column: number}} position From 1. */
  function markError({ line, column }) {
    const lines = textarea.value.split("\n", line);
    const offset = lines.slice(0, -1).reduce((sum, text) => sum + text.length + 1, 0) + Math.min(column - 1, lines.at(-1)?.length ?? 0);
    marker.style.setProperty("--line", String(lines.length));
    marker.hidden = false;
    textarea.setSelectionRange(offset, offset);
    textarea.focus({ preventScroll: true });
    element.scrollTop = marker.offsetTop - element.clientHeight / 2;
  }

  textarea.addEventListener("input", redraw);
  bindIndentationKeys(textarea);
  redraw();
  return { element, textarea, markError, clearError };
}
