// This hook records vitest's results from its tree of tasks, which changes less than its reporter interfaces do.
"use strict";
const Module = require("module");
const coverage = require("./coverage.cjs");

// These are the ids of the tests that were due to run. vitest later marks any that it did not reach as skipped.
const due = new Set();

function noteDue(task) {
  if (task.mode === "run") due.add(task.id);
  task.tasks?.forEach(noteDue);
}

exports.attach = (record) => {
  if (process.argv[2] === "list") return;
  // The code that vitest-loader.mjs adds to vitest calls this function.
  globalThis[Symbol.for("shearpin.reporters")] = () => [makeReporter(record)];
  // Use `registerHooks` from Node 25 on, because later versions warn that `register` is deprecated.
  if (parseInt(process.versions.node) >= 25) Module.registerHooks({ load: require("./vitest-loader.mjs").load });
  else Module.register("./vitest-loader.mjs", require("url").pathToFileURL(__filename));
};

function makeReporter(record) {
  let config;
  let done = false;
  const finish = (files = [], errors = []) => {
    if (done) return;
    done = true;
    // Sort by project. A file runs once for each project, so its test ids repeat. Shearpin adds " #2" and
    // so on to the repeats, which needs the same order in every run.
    const sorted = [...files].sort((a, b) => (a.projectName ?? "").localeCompare(b.projectName ?? ""));
    const events = sorted.flatMap((file) => listFileEvents(file, config.testNamePattern));
    const failed = events.filter((event) => event.status === "failed").length;
    const bailed = Boolean(config.bail) && failed >= config.bail;
    // After `--bail` stops the run, tell the tests that were not reached from those that were really skipped.
    for (const event of events) if (bailed && event.status === "skipped" && event.due) event.status = "not-run";
    const unhandled = config.dangerouslyIgnoreUnhandledErrors ? [] : errors;
    record([
      ...events,
      ...unhandled.map((error) => ({ kind: "error", name: "unhandled error", ...describeFailure([error]) })),
      { kind: "end", complete: !bailed },
    ]);
  };
  return {
    onInit(vitest) {
      config = vitest.config;
      for (const project of vitest.projects ?? []) project.config.includeTaskLocation = true;
      record([]);
    },
    // Versions of vitest differ in which of these methods they call, so both the old and the new ones are here.
    onCollected: (files = []) => files.forEach(noteDue),
    onTestModuleCollected: (module) => noteDue(module.task),
    onFinished: finish,
    onTestRunEnd: (modules, errors) => finish(modules.map((module) => module.task), errors),
    onCoverage: (map) => record(coverage.listEvents(map)),
  };
}

function listFileEvents(root, selected) {
  const file = root.filepath;
  if (root.result?.errors?.length && !root.tasks.length) {
    return [{ kind: "broken", file, status: "failed", ...describeFailure(root.result.errors) }];
  }
  const walk = (task, names, hookErrors) => {
    const errors = task.result?.state === "fail" && task.result.errors?.length ? task.result.errors : undefined;
    const name = names.join(" > ");
    if (task.tasks) {
      const inner = task.tasks.flatMap((child) => walk(child, [...names, child.name], errors ?? hookErrors));
      if (!errors || inner.some((event) => event.status === "failed")) return inner;
      return [...inner, { kind: "error", file, name, ...describeFailure(errors) }];
    }
    // Leave out a test that `--testNamePattern` did not select.
    if (selected && task.mode === "skip" && !names.join(" ").match(selected)) return [];
    const status = readStatus(task, hookErrors);
    const failure = status === "failed" ? describeFailure(errors ?? hookErrors ?? []) : {};
    return [{ kind: "test", file, name, status, due: due.has(task.id), line: task.location?.line, ...failure }];
  };
  return walk(root, []);
}

// A test that is expected to fail (`fails`) counts as skipped. If a failing hook kept a test from
// running, the test counts as failed.
function readStatus({ id, mode, result, fails }, hookErrors) {
  if (result?.state === "fail") return "failed";
  if (result?.state === "pass") return fails ? "skipped" : "passed";
  if (hookErrors && due.has(id)) return "failed";
  return mode === "skip" || mode === "todo" || result?.state === "skip" ? "skipped" : "not-run";
}

function describeFailure([error]) {
  const message = [`${error?.name ?? "Error"}: ${error?.message ?? error}`, error?.diff].filter(Boolean).join("\n");
  const frames = [error?.loc, ...(error?.stacks ?? [])].filter((frame) => frame?.file);
  const trace = [...frames.map((frame) => `at ${frame.file}:${frame.line}:1`), error?.stack].join("\n");
  return { message: message.slice(0, 2000), trace: trace.slice(0, 20000) };
}
