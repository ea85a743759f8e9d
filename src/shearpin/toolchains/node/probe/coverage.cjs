// The events for an istanbul coverage map, which jest and vitest both keep.
"use strict";

exports.events = (map) => {
  const total = map?.getCoverageSummary?.().lines.pct;
  if (typeof total !== "number") return [];
  const files = map.files().map((path) => {
    const file = map.fileCoverageFor(path);
    const counts = Object.entries(file.getLineCoverage());
    const lines = (ran) => counts.filter(([, count]) => count > 0 === ran).map(([line]) => Number(line));
    const forks = Object.keys(file.b)
      .filter((id) => file.b[id].includes(0))
      .map((id) => file.branchMap[id].loc?.start.line)
      .filter(Number.isInteger);
    return { kind: "lines", path, hit: lines(true), missed: lines(false), forks };
  });
  return [{ kind: "coverage", total }, ...files];
};
