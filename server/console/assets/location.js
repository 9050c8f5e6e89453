// Reads and writes the URL fragment, which has the form #/route?parameters. A view keeps its page, order and filter in the parameters.

function splitFragment() {
  const [route, ...query] = location.hash.slice(1).split("?");
  return { route, parameters: new URLSearchParams(query.join("?")) };
}

/** Returns the fragment without its parameters, such as /channels/orders. */
export const getRoute = () => splitFragment().route;

/** @param {string} name @returns {string} Empty if the parameter is absent. */
export const getParameter = (name) => splitFragment().parameters.get(name) ?? "";

/**
 * Changes parameters of the current history entry, without rendering the page again.
 * @param {Record<string, string>} changes An empty value removes the parameter.
 * @param {unknown} [state] Replaces `history.state`.
 */
export function setParameters(changes, state = history.state) {
  const { route, parameters } = splitFragment();
  for (const [name, value] of Object.entries(changes)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  history.replaceState(state, "", `#${route || "/"}${parameters.size ? `?${parameters}` : ""}`);
}
