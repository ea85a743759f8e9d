// Runs first in every Node of a check. It notes leaks, and attaches a hook when the program is a known tool.
"use strict";
const fs = require("fs");

const { SHEARPIN_REPORTS: reports, SHEARPIN_ORIGIN: origin, SHEARPIN_RECORD: wanted } = process.env;
const { appendFileSync } = fs;

function append(name, text) {
  try {
    appendFileSync(`${reports}/${name}`, text);
  } catch {
    // The tool's prose is read instead.
  }
}

// Node's two loaders, jest and vite all read a module through one of these functions, by its real path.
function noteLeaks() {
  const seen = new Set();
  for (const [owner, name] of [[fs, "readFileSync"], [fs.promises, "readFile"]]) {
    const read = owner[name];
    owner[name] = function (file, ...rest) {
      const path = file instanceof URL && file.protocol === "file:" ? filePath(file) : file;
      if (typeof path === "string" && path.startsWith(`${origin}/`) && isSource(path) && !seen.has(path)) {
        if (seen.add(path).size <= 100) append("leaks", `${path}\0`);
      }
      return read.call(this, file, ...rest);
    };
  }
}

function filePath(url) {
  return require("querystring").unescape(url.pathname);
}

function isSource(path) {
  const installed = /\/(node_modules|site-packages|\.pnpm-store|\.yarn)\/|\/\.pnp\./;
  return /\.([cm]?[jt]sx?|vue|svelte)$/.test(path) && !installed.test(path.slice(origin.length));
}

// Nothing that a tool starts from here on is recorded or changed.
function enter() {
  const own = (process.env.PYTEST_ADDOPTS || "").replace(process.env.SHEARPIN_ADDOPTS, "").trim();
  for (const name of ["SHEARPIN_RECORD", "SHEARPIN_ADDOPTS", "PYTEST_ADDOPTS"]) delete process.env[name];
  if (own) process.env.PYTEST_ADDOPTS = own;
}

function recorder(tool) {
  const name = `${Date.now()}000000-${process.pid}.${tool}.events`;
  // Half a surrogate pair, as in a name that was cut short, is not valid in JSON.
  const whole = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);
  let unwritten = [{ kind: "start", path: process.cwd(), text: process.argv.slice(2).join(" ") }];
  return (events) => {
    append(name, [...unwritten, ...events].map((event) => `${JSON.stringify(event, whole)}\n`).join(""));
    unwritten = [];
  };
}

function attach() {
  if (process.env.NODE_TEST_CONTEXT) return enter();
  const program = fs.realpathSync(process.argv[1]);
  // `probes.install` writes this file from the `node_hook` of each tool's record.
  const tool = require("./tools.json").find(({ script }) => new RegExp(script).test(program));
  if (!tool || !require("worker_threads").isMainThread) return;
  enter();
  require(`./${tool.hook}`).attach(recorder(tool.name));
}

try {
  if (reports && origin) noteLeaks();
  if (reports && wanted) attach();
} catch {
  // No script, or a version that the hook does not fit.
}
