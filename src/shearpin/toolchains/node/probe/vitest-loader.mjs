// This loader patches vitest's source, to append Shearpin's reporter where vitest makes its list of reporters.
// It does not use `--reporter`, because that flag would replace the project's own reporters.
const ADDITION = `
;{
  const create = createReporters;
  createReporters = async (...args) => [
    ...(await create(...args)),
    ...(globalThis[Symbol.for("shearpin.reporters")]?.() ?? []),
  ];
}`;

function patch(url, loaded) {
  if (!url.includes("/vitest/dist/") || loaded.format !== "module") return loaded;
  const source = typeof loaded.source === "string" ? loaded.source : new TextDecoder().decode(loaded.source);
  return /^(async )?function createReporters\(/m.test(source) ? { ...loaded, source: source + ADDITION } : loaded;
}

export function load(url, context, next) {
  const loaded = next(url, context);
  return loaded.then ? loaded.then((result) => patch(url, result)) : patch(url, loaded);
}
