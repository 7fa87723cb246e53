/** The selected leaves of the grid. */
export class LeafSelection {
  leafIds = new Set();
  #anchorLeafId = null;
  #grid;
  #onChange;

  constructor(grid, onChange) {
    this.#grid = grid;
    this.#onChange = onChange;
  }

  get #tiles() {
    return [...this.#grid.querySelectorAll(".tile")];
  }

  replace(leafIds) {
    this.leafIds = new Set(leafIds);
    if (!this.leafIds.size) this.#anchorLeafId = null;
    for (const tile of this.#tiles) tile.classList.toggle("selected", this.leafIds.has(Number(tile.dataset.leafId)));
    this.#onChange();
  }

  toggle(leafId) {
    this.replace(this.leafIds.delete(leafId) ? this.leafIds : [...this.leafIds, leafId]);
    this.#anchorLeafId = leafId;
  }

  /** Add the tiles from the last clicked one, or from the first, up to `leafId`. */
  extendTo(leafId) {
    const displayedIds = this.#tiles.map((tile) => Number(tile.dataset.leafId));
    const indices = [Math.max(0, displayedIds.indexOf(this.#anchorLeafId)), displayedIds.indexOf(leafId)];
    this.replace([...this.leafIds, ...displayedIds.slice(Math.min(...indices), Math.max(...indices) + 1)]);
    this.#anchorLeafId = leafId;
  }
}
