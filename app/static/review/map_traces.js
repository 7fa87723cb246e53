// Builds the map's Plotly traces and legend entries from the decoded MapPoints and MapColors.

export const LARGE_MAP_POINT_COUNT = 5000; // above it, all markers are circles, which draw faster
const MAX_NUMBERED_GROUPS = 60;
const MAX_LEGEND_ENTRIES = 16;
const MARKER_SYMBOLS = ["circle", "square", "diamond", "triangle-up"];
const MARKER_GLYPHS = "●■◆▲";
const Status = { UNLABELED: 0, EXCLUDED: 4 }; // values of rapl.Status

function getSymbolCount(points) {
  return points.leafIds.length > LARGE_MAP_POINT_COUNT ? 1 : MARKER_SYMBOLS.length;
}

// Plotly interprets a subset of HTML in text.
function escapeHtml(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

function addToCentroid(sums, key, x, y) {
  const [sumX, sumY, count] = sums.get(key) ?? [0, 0, 0];
  sums.set(key, [sumX + x, sumY + y, count + 1]);
}

function buildCentroidTrace(sums, formatText, overrides) {
  return {
    type: "scatter",
    mode: "text",
    hoverinfo: "skip",
    textposition: "top right",
    cliponaxis: false,
    text: [...sums.keys()].map(formatText),
    x: [...sums.values()].map(([sumX, , count]) => sumX / count),
    y: [...sums.values()].map(([, sumY, count]) => sumY / count),
    ...overrides,
  };
}

/** Return a trace for uncategorized points, one per color and symbol, the group numbers and the class centroids. */
export function buildTraces(points, colors, { type, showLabeled, showCentroids, filterCode }) {
  const { categoryCodes, classIds, statuses, categoryNames, classNames, palette, colorBy, filterCodes } = colors;
  const categoryCount = Object.keys(categoryNames).length;
  const includesLabeled = showLabeled || colorBy !== "group" || !categoryCount;
  const showsGroupNumbers = colorBy === "group" && categoryCount <= MAX_NUMBERED_GROUPS;
  const size = Math.max(2.5, Math.min(9, 150 / Math.sqrt(points.leafIds.length)));
  const markers = MARKER_SYMBOLS.slice(0, getSymbolCount(points)).flatMap((symbol) =>
    palette.map((color) => ({ size, color, symbol })),
  );
  const traces = [{ size: 0.7 * size, color: "#a0a0a0" }, ...markers].map((marker) => ({
    type,
    mode: "markers",
    hoverinfo: "none",
    x: [],
    y: [],
    customdata: [],
    unselected: { marker: { opacity: 1 } },
    marker,
  }));
  const groupSums = new Map();
  const classSums = new Map();
  points.leafIds.forEach((leafId, index) => {
    const [x, y, code] = [points.x[index], points.y[index], categoryCodes[leafId]];
    if (classIds[leafId] && showCentroids) addToCentroid(classSums, classIds[leafId], x, y);
    if (statuses[leafId] === Status.EXCLUDED || (statuses[leafId] !== Status.UNLABELED && !includesLabeled)) return;
    if (filterCodes && filterCodes[leafId] !== filterCode) return;
    const trace = traces[code ? 1 + (code % markers.length) : 0];
    trace.x.push(x);
    trace.y.push(y);
    trace.customdata.push(leafId);
    if (showsGroupNumbers && code) addToCentroid(groupSums, code, x, y);
  });
  return [
    ...traces,
    buildCentroidTrace(groupSums, (groupNumber) => `\u2003${groupNumber}`),
    buildCentroidTrace(classSums, (classId) => escapeHtml(classNames[classId]), {
      mode: "markers+text",
      textposition: "bottom center",
      marker: { symbol: "x", size: 7, color: "#808080" },
    }),
  ];
}

/** Only a map that is colored by a table column has a legend. */
export function buildLegendEntries(points, { categoryNames, palette, colorBy }) {
  const categories = colorBy.startsWith("column:") ? Object.entries(categoryNames) : [];
  return categories.slice(0, MAX_LEGEND_ENTRIES).map(([code, name]) => ({
    name,
    color: palette[code % palette.length],
    glyph: MARKER_GLYPHS[Math.floor(code / palette.length) % getSymbolCount(points)],
  }));
}
