// The events for an istanbul coverage map, which jest and vitest both keep.
"use strict";

exports.events = (map) => {
  const total = map?.getCoverageSummary?.().lines.pct;
  if (typeof total !== "number") return [];
  const files = map.files().map((path) => {
    const counts = Object.entries(map.fileCoverageFor(path).getLineCoverage());
    const lines = (ran) => counts.filter(([, count]) => count > 0 === ran).map(([line]) => Number(line));
    return { kind: "lines", path, hit: lines(true), missed: lines(false) };
  });
  return [{ kind: "coverage", total }, ...files];
};
