// Cursor-based pagination. The URL holds the current page, and `history.state` the cursors of the earlier ones.

import { encodeQuery, getJSON } from "../api.js";
import { h } from "../dom.js";
import { refreshLiveRegions } from "../live.js";
import { getParameter, getRoute, setParameters } from "../location.js";
import { renderMuted } from "./widgets.js";

const pageSize = 25;

/** @typedef {{number: number, cursor: string}} Position */

/** @type {Position} */
const firstPosition = { number: 1, cursor: "" };

/** @returns {Position[]} A link from another tab has no state, so its previous page is the first. */
function readPositions() {
  const cursor = getParameter("cursor");
  if (!cursor) return [firstPosition];
  return history.state?.positions ?? [firstPosition, { number: Number(getParameter("page")) || 2, cursor }];
}

/** A page has at most one pager. @template T */
export class Pager {
  #route = getRoute();
  /** The visited pages, up to the one that is shown. */
  #positions = readPositions();

  reset() {
    this.#setPositions([firstPosition]);
    refreshLiveRegions();
  }

  /** Loads the current page of a list from the server. @param {string} route @param {Record<string, string>} parameters */
  fetch(route, parameters = {}) {
    return this.loadPage((cursor) => getJSON(route + encodeQuery({ ...parameters, cursor, limit: String(pageSize) })));
  }

  /** Returns the current page of an in-memory list. @param {T[]} items */
  slice(items) {
    return this.loadPage(async (cursor) => {
      const end = Number(cursor) + pageSize;
      return { items: items.slice(Number(cursor), end), next: end < items.length ? String(end) : undefined };
    });
  }

  /** @param {Position[]} positions */
  #setPositions(positions) {
    this.#positions = positions;
    const { number, cursor } = positions[positions.length - 1];
    // A load can finish after the user has left its page.
    if (getRoute() === this.#route) setParameters({ page: cursor && String(number), cursor }, { positions });
  }

  /**
   * Loads the current page with `load`.
   * @param {(cursor: string, limit: number) => Promise<Api.List<T>>} load
   * @returns {Promise<{items: T[], controls: HTMLElement | false}>}
   */
  async loadPage(load) {
    const positions = this.#positions;
    const { number, cursor } = positions[positions.length - 1];
    const { items, next } = await load(cursor, pageSize);
    const earlier = positions.length > 1 && positions.slice(0, -1);
    if (earlier && !items.length && !next && positions === this.#positions) {
      this.#setPositions(earlier);
      return this.loadPage(load);
    }
    const buttons = [
      this.#createButton(earlier && earlier[earlier.length - 1].number < number - 1 ? "First" : "Previous", earlier),
      this.#createButton("Next", !!next && [...positions, { number: number + 1, cursor: next }]),
    ];
    const controls = h("nav", { class: "row pager", "aria-label": "Pages" }, renderMuted(`Page ${number}`), buttons);
    return { items, controls: Boolean(earlier || next) && controls };
  }

  /** @param {string} label @param {Position[] | false} positions */
  #createButton(label, positions) {
    const onclick = () => {
      if (positions) this.#setPositions(positions);
      refreshLiveRegions();
    };
    return h("button", { type: "button", "aria-disabled": !positions && "true", "data-repeatable": true, onclick }, label);
  }
}
