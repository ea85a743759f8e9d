// This hook adds a reporter to the settings that jest has resolved.
// It does not use `--reporters`, because that flag would replace the project's own reporters.
"use strict";
const Module = require("module");
const coverage = require("./coverage.cjs");

let record;
let started = false;

class Reporter {
  constructor(config) {
    this.selected = new RegExp(config.testNamePattern || "", "i");
  }

  onRunStart() {
    started = true;
  }

  onRunComplete(_, run) {
    // Sort by project. A file runs once for each project, so its test ids repeat. Shearpin adds " #2" and
    // so on to the repeats, which needs the same order in every run.
    const project = (file) => file.displayName?.name ?? "";
    const files = [...run.testResults].sort((a, b) => project(a).localeCompare(project(b)));
    const complete = !run.wasInterrupted && files.length >= run.numTotalTestSuites;
    record([...files.flatMap((file) => this.listEvents(file)), { kind: "end", complete }]);
    // Record coverage at exit, because it is worked out by a reporter that runs after this one.
    process.once("exit", () => record(coverage.listEvents(run.coverageMap)));
  }

  listEvents({ testFilePath: file, testResults: tests, testExecError: error, failureMessage }) {
    // Leave out the tests that `--testNamePattern` did not select, which jest reports as pending.
    const events = tests
      .filter((test) => test.status !== "pending" || this.selected.test(test.fullName))
      .map((test) => ({
        kind: "test",
        file,
        name: [...test.ancestorTitles, test.title].join(" > "),
        status: readStatus(test),
        line: test.location?.line,
        trace: test.failureMessages.join("\n").slice(0, 20000),
      }));
    if (!error) return events;
    const trace = (failureMessage || error.stack || error.message || "").slice(0, 20000);
    return [...events, { kind: tests.length ? "error" : "broken", file, status: "failed", trace }];
  }
}

// A test that is expected to fail proves nothing when it passes, so it counts as skipped.
function readStatus({ status, failing }) {
  if (status === "failed") return "failed";
  if (status === "passed" && !failing) return "passed";
  return "skipped";
}

function addReporter(settings) {
  const { globalConfig, configs } = settings;
  if (globalConfig.listTests || process.argv.some((word) => /^--(show-?config|clear-?cache)$/i.test(word))) {
    return settings;
  }
  // Write the recording's start event now, so that a crash shows as a recording with no end.
  record([]);
  // With no tests to run, jest calls no reporter, so record the end here in that case.
  process.once("exit", () => started || record([{ kind: "end" }]));
  const reporters = [...(globalConfig.reporters ?? [["default", {}]]), [__filename, {}]];
  return {
    ...settings,
    globalConfig: Object.freeze({ ...globalConfig, reporters }),
    configs: configs.map((config) => Object.freeze({ ...config, testLocationInResults: true })),
  };
}

module.exports = Reporter;
// Intercept `require`, to wrap the function with which jest reads its settings.
module.exports.attach = (recorder) => {
  record = recorder;
  const load = Module._load;
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest);
    if (request !== "jest-config" || !loaded.readConfigs) return loaded;
    const readConfigs = (...args) => {
      const settings = loaded.readConfigs(...args);
      return settings.then ? settings.then(addReporter) : addReporter(settings);
    };
    return Object.create(loaded, { readConfigs: { value: readConfigs } });
  };
};
