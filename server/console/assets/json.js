// Parses JSON without rounding its numbers, and describes syntax errors.

/**
 * Parses `text`. A number that JavaScript would rewrite, such as 9007199254740993, becomes a raw value that `JSON.stringify` copies.
 * @param {string} text @returns {Api.Json}
 */
export const parseExactJSON = (text) =>
  JSON.parse(text, (_key, value, /** @type {{source?: string} | undefined} */ context = {}) =>
    typeof value === "number" && context.source && context.source !== String(value) ? JSON.rawJSON(context.source) : value,
  );

/** Is `parseExactJSON` for the text of the form field `name`, which its error names. @param {string} name @param {string} text */
export function parseJSONField(name, text) {
  try {
    return parseExactJSON(text);
  } catch (error) {
    const [, line, column] = String(error).match(/line (\d+) column (\d+)/) ?? [];
    const position = line ? ` at line ${line}, column ${column}` : "";
    throw new Error(`${name} is not valid JSON${position}: put names and text in double quotes, and close every bracket.`);
  }
}

/** @param {Api.Json | undefined} value @returns {value is Record<string, Api.Json>} */
export const isJSONObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
