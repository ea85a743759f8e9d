// This hook records the results that eslint hands to its formatter, whichever formatter the project uses.
"use strict";
const Module = require("module");

// Intercept `require`, to patch eslint's classes as soon as they are loaded.
exports.attach = (record) => {
  const load = Module._load;
  const patched = new Set();
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest);
    if (!/eslint$/.test(request)) return loaded;
    for (const name of ["ESLint", "FlatESLint", "LegacyESLint"]) {
      const prototype = loaded?.[name]?.prototype;
      if (prototype?.loadFormatter && !patched.has(prototype)) {
        patched.add(prototype);
        wrapFormatter(prototype, record);
      }
    }
    return loaded;
  };
};

function wrapFormatter(prototype, record) {
  const { loadFormatter } = prototype;
  prototype.loadFormatter = async function (...args) {
    const formatter = await loadFormatter.apply(this, args);
    return {
      format(results, meta) {
        record([...results.flatMap((result) => listEvents(result, meta?.maxWarningsExceeded)), { kind: "end" }]);
        return formatter.format(results, meta);
      },
    };
  };
}

// Severity 2 is an error. A warning counts only if there are more warnings than `--max-warnings` allows.
function listEvents({ filePath, messages }, warningsFail) {
  return messages
    .filter(({ severity }) => severity === 2 || warningsFail)
    .map(({ fatal, ruleId, line, message }) => {
      return { kind: fatal ? "broken" : "diagnostic", path: filePath, line, name: ruleId ?? "", message };
    });
}
