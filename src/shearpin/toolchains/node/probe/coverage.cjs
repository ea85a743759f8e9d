// This file turns an istanbul coverage map, which jest and vitest both keep, into the events of a recording.
"use strict";

exports.listEvents = (map) => {
  const total = map?.getCoverageSummary?.().lines.pct;
  if (typeof total !== "number") return [];
  const files = map.files().map((path) => {
    const file = map.fileCoverageFor(path);
    const counts = Object.entries(file.getLineCoverage());
    const hit = counts.filter(([, count]) => count > 0).map(([line]) => Number(line));
    const missed = counts.filter(([, count]) => !(count > 0)).map(([line]) => Number(line));
    // List the lines with a branch that was never taken. `file.b` has the counts of each branch's alternatives.
    const forks = Object.keys(file.b)
      .filter((id) => file.b[id].includes(0))
      .map((id) => file.branchMap[id].loc?.start.line)
      .filter(Number.isInteger);
    return { kind: "lines", path, hit, missed, forks };
  });
  return [{ kind: "coverage", total }, ...files];
};
