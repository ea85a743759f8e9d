// This file runs first in every Node that a check starts. It attaches a hook if the program is a known tool.
// It also records leaks, which are source files that are loaded from the user's own checkout.
"use strict";
const fs = require("fs");

// Unpack the variables that turbo.cjs has carried past Turborepo.
if (process.env.TURBO_SHEARPIN_VARIABLES) {
  Object.assign(process.env, JSON.parse(process.env.TURBO_SHEARPIN_VARIABLES));
  if (process.env.TURBO_HASH) delete process.env.TURBO_SHEARPIN_VARIABLES;
}

const { SHEARPIN_REPORTS: reports, SHEARPIN_ORIGIN: origin, SHEARPIN_RECORD: recordingWanted } = process.env;
const { appendFileSync } = fs;

function append(name, text) {
  try {
    appendFileSync(`${reports}/${name}`, text);
  } catch {
    // The tool's printed output is read instead.
  }
}

// Wrap the functions that read files. Node's two loaders, jest and vite all use them to read a module by its real path.
function recordLeaks() {
  const seen = new Set();
  for (const [owner, name] of [[fs, "readFileSync"], [fs.promises, "readFile"]]) {
    const read = owner[name];
    owner[name] = function (file, ...rest) {
      const path = file instanceof URL && file.protocol === "file:" ? toFilePath(file) : file;
      if (typeof path === "string" && path.startsWith(`${origin}/`) && isSource(path) && !seen.has(path)) {
        if (seen.add(path).size <= 100) append("leaks", `${path}\0`);
      }
      return read.call(this, file, ...rest);
    };
  }
}

function toFilePath(url) {
  return require("querystring").unescape(url.pathname);
}

function isSource(path) {
  const installed = /\/(node_modules|site-packages|\.pnpm-store|\.yarn)\/|\/\.pnp\./;
  return /\.([cm]?[jt]sx?|vue|svelte)$/.test(path) && !installed.test(path.replace(origin, ""));
}

// Remove Shearpin's variables, so that nothing that the tool starts is recorded or changed.
function stopProbing() {
  const userOptions = (process.env.PYTEST_ADDOPTS || "").replace(process.env.SHEARPIN_ADDOPTS, "").trim();
  for (const name of ["SHEARPIN_RECORD", "SHEARPIN_ADDOPTS", "PYTEST_ADDOPTS"]) delete process.env[name];
  if (userOptions) process.env.PYTEST_ADDOPTS = userOptions;
}

// Return a function that appends events to a recording. The default `id` starts with the time in nanoseconds,
// as the Python probe's file names do, so that recordings sort by age.
function makeRecorder(tool, id = `${Date.now()}000000-${process.pid}`) {
  const name = `${id}.${tool}.events`;
  // Replace any lone half of a surrogate pair, as a truncated name may have, because that is not valid in JSON.
  const repairText = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);
  let unwritten = [{ kind: "start", path: process.cwd(), text: process.argv.slice(2).join(" ") }];
  return (events) => {
    append(name, [...unwritten, ...events].map((event) => `${JSON.stringify(event, repairText)}\n`).join(""));
    unwritten = [];
  };
}

// Return whether a monorepo's task runner has started this process. Such a runner mixes the packages' output, and
// marks each line with its package.
function isPackageTask() {
  const { TURBO_HASH, NX_TASK_TARGET_PROJECT, INIT_CWD, npm_package_json: manifest, PNPM_SCRIPT_SRC_DIR } = process.env;
  const packageFolder = PNPM_SCRIPT_SRC_DIR ?? manifest;
  const isBelowStart = packageFolder?.replace(/\/package\.json$/, "").startsWith(`${INIT_CWD}/`);
  return Boolean(TURBO_HASH || NX_TASK_TARGET_PROJECT || isBelowStart);
}

// All test files share one recording, because there may be thousands of them.
function recordTestPlaces(testFile) {
  require("./node-test.cjs").attach(makeRecorder("node", "places"), testFile);
}

function attach() {
  // This is a test file's process under `node --test`, so do not record any tool that its tests start.
  if (process.env.NODE_TEST_CONTEXT) {
    stopProbing();
    return recordTestPlaces(fs.realpathSync(process.argv[1]));
  }
  if (process.execArgv.includes("--test")) return isPackageTask() && require("./stdout.cjs").attach(makeRecorder("node"));
  const program = fs.realpathSync(process.argv[1]);
  // A test file also runs by itself, as in `node cart.test.js`.
  if (isSource(program) && fs.readFileSync(program).includes("node:test")) return recordTestPlaces(program);
  // `probes.install` writes this file from the `node_hook` of each tool's record.
  const tool = require("./tools.json").find(({ script }) => new RegExp(script).test(program));
  if (!tool || !require("worker_threads").isMainThread) return;
  if (!tool.starts_tools) stopProbing();
  require(`./${tool.hook}`).attach(makeRecorder(tool.name));
}

try {
  if (reports && origin) recordLeaks();
  if (reports && recordingWanted) attach();
} catch {
  // Run without a hook. Node was given no script, or the hook does not fit this version of the tool.
}
