// Records the results that eslint hands to its formatter, whichever that is.
"use strict";
const Module = require("module");

exports.attach = (record) => {
  const load = Module._load;
  const patched = new Set();
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest);
    for (const name of /eslint$/.test(request) ? ["ESLint", "FlatESLint", "LegacyESLint"] : []) {
      const prototype = loaded?.[name]?.prototype;
      if (prototype?.loadFormatter && !patched.has(prototype)) {
        patched.add(prototype);
        listen(prototype, record);
      }
    }
    return loaded;
  };
};

function listen(prototype, record) {
  const { loadFormatter } = prototype;
  prototype.loadFormatter = async function (...args) {
    const formatter = await loadFormatter.apply(this, args);
    return {
      format(results, meta) {
        record([...results.flatMap((result) => events(result, meta?.maxWarningsExceeded)), { kind: "end" }]);
        return formatter.format(results, meta);
      },
    };
  };
}

function events({ filePath, messages }, warningsFail) {
  return messages
    .filter(({ severity }) => severity === 2 || warningsFail)
    .map(({ fatal, ruleId, line, message }) => {
      return { kind: fatal ? "broken" : "diagnostic", path: filePath, line, name: ruleId ?? "", message };
    });
}
