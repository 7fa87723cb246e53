// The map. Plotly draws the points. The open leaves are highlighted in an SVG overlay, so navigation redraws no points.

import { getThumbnailUrl, project, requestProject } from "../client.js";
import { getElement } from "./dom.js";
import { buildLegendEntries, buildTraces, LARGE_MAP_POINT_COUNT } from "./map_traces.js";

const MAX_SVG_POINT_COUNT = 1500; // above it, Plotly draws with WebGL
const MAX_HIGHLIGHT_COUNT = 300;
const REDRAW_DELAY_MS = 350;
const LARGE_MAP_REDRAW_DELAY_MS = 2500;
const TOOLTIP_HEIGHT_PX = 170;
const CONTROL_IDS = [
  "map-kind",
  "map-color-by",
  "map-drag-mode",
  "map-labeled",
  "map-centroids",
  "filter-column",
  "filter-value",
];
const PLOTLY_CONFIG = {
  displayModeBar: false,
  showSendToCloud: false,
  scrollZoom: true,
  doubleClick: false,
  showTips: false,
};

let plotlyPromise;

function loadPlotly() {
  plotlyPromise ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    document.head.append(Object.assign(script, { src: "/rapl/plotly.js", onload: resolve, onerror: reject }));
  });
  return plotlyPromise;
}

function decodeArray(base64, ArrayType) {
  return new ArrayType(Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)).buffer);
}

function computeAxisRange(values) {
  const min = values.reduce((a, b) => Math.min(a, b), Infinity);
  const max = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const margin = 0.06 * (max - min) || 1;
  return [min - margin, max + margin];
}

function getEventLeafIds(event) {
  return event?.points?.map((point) => point.customdata).filter(Boolean) ?? [];
}

export class LeafMap {
  #plot = getElement("plot");
  #onSelect;
  #status = {};
  #openLeafIds = [];
  #hoveredLeafId = null;
  #points = null;
  #colors = null;
  #drawnVersions = {};
  #earliestRedrawTime = 0;
  #isRefreshing = false;
  #hasControlChanged = false;

  /** `onSelect` receives the leaf ids of a click or a lasso, and `{isLasso}`. */
  constructor(onSelect) {
    this.#onSelect = onSelect;
    for (const id of CONTROL_IDS) {
      getElement(id).addEventListener("change", () => {
        getElement("review").focus();
        this.#hasControlChanged = true;
        this.#refresh();
      });
    }
    getElement("map-fit").addEventListener("click", () => this.#resetZoom());
    for (const button of document.querySelectorAll("[data-image-format]")) {
      button.addEventListener("click", () => this.#downloadImage(button.dataset.imageFormat));
    }
    const resizePlot = () => this.#plot.data && this.#plot.offsetParent && Plotly.Plots.resize(this.#plot);
    new ResizeObserver(resizePlot).observe(getElement("map"));
  }

  /** Debounce recoloring, which blocks the main thread, until the user pauses. */
  deferRedraw() {
    const isLarge = this.#points?.leafIds.length > LARGE_MAP_POINT_COUNT;
    this.#earliestRedrawTime = performance.now() + (isLarge ? LARGE_MAP_REDRAW_DELAY_MS : REDRAW_DELAY_MS);
  }

  update(status, openLeafIds) {
    if (String(status.column_names) !== String(this.#status.column_names))
      this.#updateColumnOptions(status.column_names);
    this.#status = status;
    this.#openLeafIds = openLeafIds;
    this.#drawHighlights();
    this.#refresh();
  }

  setHoveredLeaf(leafId) {
    if (leafId === this.#hoveredLeafId) return;
    this.#hoveredLeafId = leafId;
    this.#drawHighlights();
  }

  #updateColumnOptions(columnNames) {
    const createOptions = (prefix) => columnNames.map((name) => new Option(`${prefix} ${name}`, `column:${name}`));
    getElement("map-color-by").replaceChildren(
      new Option("Colour by group", "group"),
      new Option("Colour by class", "class"),
      ...createOptions("Colour by"),
    );
    getElement("filter-column").replaceChildren(new Option("No filter", ""), ...createOptions("Filter by"));
    getElement("map-filter").hidden = !columnNames.length;
  }

  /** Reload the points and colors that are stale, and redraw if anything has changed. */
  async #refresh() {
    const { features_version, labels_version, groups_version } = this.#status;
    if (!features_version || this.#isRefreshing || !this.#plot.offsetParent) return;
    const [kind, colorBy, filterBy] = ["map-kind", "map-color-by", "filter-column"].map((id) => getElement(id).value);
    const versions = {
      points: `${project.key} ${features_version} ${kind}`,
      colors: `${project.key} ${labels_version} ${groups_version} ${colorBy} ${filterBy}`,
    };
    const arePointsStale = this.#drawnVersions.points !== versions.points;
    const hasControlChanged = this.#hasControlChanged;
    if (!arePointsStale && !hasControlChanged && performance.now() < this.#earliestRedrawTime) return;
    this.#isRefreshing = true;
    this.#hasControlChanged = false;
    try {
      const plotlyLoaded = loadPlotly();
      // The server substitutes PCA until the requested projection is ready.
      const needsPoints =
        arePointsStale || (this.#points.kind !== kind && (await requestProject(`map-ready?kind=${kind}`)));
      const needsColors = this.#drawnVersions.colors !== versions.colors;
      await Promise.all([
        plotlyLoaded,
        needsPoints && this.#loadPoints(kind),
        needsColors && this.#loadColors(colorBy, filterBy),
      ]);
      if (needsPoints || needsColors || hasControlChanged) {
        await this.#draw(`${project.key} ${features_version} ${this.#points.kind}`);
      }
      this.#drawnVersions = versions;
    } catch (error) {
      getElement("map-caption").textContent = error.message ?? "The map could not be loaded.";
    }
    this.#isRefreshing = false;
    if (this.#hasControlChanged) this.#refresh();
  }

  async #loadPoints(kind) {
    const response = await requestProject(`map-points?kind=${kind}`);
    const leafIds = decodeArray(response.leaf_ids, Int32Array);
    this.#points = {
      kind: response.kind,
      caption: response.caption,
      leafIds,
      x: decodeArray(response.x, Float32Array),
      y: decodeArray(response.y, Float32Array),
      indexByLeafId: new Map(Array.from(leafIds, (leafId, index) => [leafId, index])),
    };
  }

  async #loadColors(colorBy, filterBy) {
    const requestColors = (key) => requestProject(`map-colors?color_by=${encodeURIComponent(key)}`);
    const [response, filterResponse] = await Promise.all([
      requestColors(colorBy),
      filterBy ? requestColors(filterBy) : null,
    ]);
    if (this.#colors?.filterBy !== filterBy) {
      const categories = Object.entries(filterResponse?.category_names ?? {});
      getElement("filter-value").replaceChildren(...categories.map(([code, name]) => new Option(name, code)));
    }
    getElement("filter-value").hidden = !filterBy;
    this.#colors = {
      colorBy,
      filterBy,
      categoryCodes: decodeArray(response.category_codes, Int32Array),
      classIds: decodeArray(response.class_ids, Int32Array),
      statuses: decodeArray(response.statuses, Int32Array),
      filterCodes: filterResponse && decodeArray(filterResponse.category_codes, Int32Array),
      categoryNames: response.category_names,
      classNames: response.class_names,
      palette: response.palette,
    };
  }

  #buildTraces(type) {
    return buildTraces(this.#points, this.#colors, {
      type,
      showLabeled: getElement("map-labeled").checked,
      showCentroids: getElement("map-centroids").checked,
      filterCode: Number(getElement("filter-value").value),
    });
  }

  /** Plotly keeps the zoom for as long as `uirevision` is unchanged. */
  async #draw(uirevision) {
    const points = this.#points;
    const layout = {
      xaxis: { visible: false, range: computeAxisRange(points.x) },
      yaxis: { visible: false, range: computeAxisRange(points.y) },
      uirevision,
      dragmode: getElement("map-drag-mode").value,
      hovermode: "closest",
      showlegend: false,
      margin: { l: 0, r: 0, t: 0, b: 0 },
      paper_bgcolor: "#0000",
      plot_bgcolor: "#0000",
      font: { size: 10, color: "#808080" },
    };
    const isFirstDraw = !this.#plot.data;
    const traces = this.#buildTraces(points.leafIds.length > MAX_SVG_POINT_COUNT ? "scattergl" : "scatter");
    await Plotly.react(this.#plot, traces, layout, PLOTLY_CONFIG);
    if (isFirstDraw) this.#bindPlotEvents();
    getElement("map-caption").textContent = points.caption;
    this.#drawLegend();
    this.#drawHighlights();
  }

  #drawLegend() {
    const entries = buildLegendEntries(this.#points, this.#colors).map(({ name, color, glyph }) => {
      const entry = Object.assign(document.createElement("span"), { textContent: name });
      entry.dataset.glyph = glyph;
      entry.style.setProperty("--glyph-color", color);
      return entry;
    });
    getElement("legend").replaceChildren(...entries);
  }

  #bindPlotEvents() {
    const plot = this.#plot;
    plot.on("plotly_click", (event) => this.#onSelect(getEventLeafIds(event).slice(0, 1), { isLasso: false }));
    plot.on("plotly_selected", (event) => {
      if (!event?.lassoPoints) return;
      const leafIds = getEventLeafIds(event);
      if (leafIds.length) this.#onSelect(leafIds, { isLasso: true });
      Plotly.update(plot, { selectedpoints: null }, { selections: [] }); // the lasso outline would intercept clicks
    });
    plot.on("plotly_hover", (event) => this.#showTooltip(getEventLeafIds(event)[0]));
    plot.on("plotly_unhover", () => getElement("map-tooltip").toggleAttribute("hidden", true));
    plot.on("plotly_relayouting", () => getElement("map-highlights").replaceChildren());
    for (const eventName of ["plotly_relayout", "plotly_afterplot"]) plot.on(eventName, () => this.#drawHighlights());
  }

  #showTooltip(leafId) {
    const { categoryCodes, categoryNames, classIds, classNames } = this.#colors;
    const names = new Set([categoryNames[categoryCodes[leafId]], classNames[classIds[leafId]]]);
    const tooltip = getElement("map-tooltip");
    tooltip.firstChild.src = getThumbnailUrl(leafId);
    tooltip.lastChild.textContent = [...names].filter(Boolean).join(", ");
    tooltip.classList.toggle("at-bottom", this.#getPixelPosition(leafId).y < TOOLTIP_HEIGHT_PX);
    tooltip.hidden = false;
  }

  #getPixelPosition(leafId) {
    const index = this.#points.indexByLeafId.get(leafId);
    const scale = (value, [min, max], length) => Number((((value - min) / (max - min)) * length).toFixed(1));
    const { xaxis, yaxis, width, height } = this.#plot._fullLayout;
    return {
      x: scale(this.#points.x[index], xaxis.range, width),
      y: height - scale(this.#points.y[index], yaxis.range, height),
    };
  }

  #drawHighlights() {
    if (!this.#plot._fullLayout) return;
    const renderCircle = (leafId, radius) => {
      if (!this.#points.indexByLeafId.has(leafId)) return "";
      const { x, y } = this.#getPixelPosition(leafId);
      return `<circle cx="${x}" cy="${y}" r="${radius}"/>`;
    };
    const circles = this.#openLeafIds.slice(0, MAX_HIGHLIGHT_COUNT).map((leafId) => renderCircle(leafId, 7));
    getElement("map-highlights").innerHTML = circles.join("") + renderCircle(this.#hoveredLeafId, 14);
  }

  #resetZoom() {
    if (!this.#plot.data) return;
    const { x, y } = this.#points;
    Plotly.relayout(this.#plot, { "xaxis.range": computeAxisRange(x), "yaxis.range": computeAxisRange(y) });
  }

  #downloadImage(format) {
    if (!this.#plot.data) return;
    const layout = { ...this.#plot.layout, paper_bgcolor: "#fff", font: { size: 12, color: "#444" } };
    const data = format === "svg" ? this.#buildTraces("scatter") : this.#plot.data;
    const filename = `${this.#points.kind} map`;
    Plotly.downloadImage(
      { data, layout },
      { format, filename, width: 1000, height: 1000, scale: format === "png" ? 2 : 1 },
    );
  }
}
