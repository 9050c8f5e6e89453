// Edits registers as text, with one name=value on each line.

import { renderTextarea } from "./forms.js";

/** A value is a JSON string if plain text could not represent it. @param {string} value */
const formatValue = (value) => (/^"|[\r\n]/.test(value) ? JSON.stringify(value) : value);

/** @param {string} text */
function parseValue(text) {
  try {
    return text.startsWith('"') ? String(JSON.parse(text)) : text;
  } catch {
    return text;
  }
}

/** @param {Record<string, string>} registers */
export const renderRegistersField = (registers = {}) =>
  renderTextarea(
    "Registers",
    { name: "registers", rows: 2, placeholder: "order.id=17" },
    Object.entries(registers)
      .map(([name, value]) => `${name}=${formatValue(value)}`)
      .join("\n"),
    "One name=value on each line. A value in double quotes is read as a JSON string.",
  );

/** @param {import("./forms.js").Values} values @returns {Record<string, string>} */
export function readRegistersField({ getRaw }) {
  const lines = getRaw("registers")
    .split(/\r?\n/)
    .filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const separatorIndex = line.indexOf("=");
      if (separatorIndex < 1) throw new Error(`"${line}" is not a register: write it as name=value.`);
      return [line.slice(0, separatorIndex).trim(), parseValue(line.slice(separatorIndex + 1))];
    }),
  );
}
