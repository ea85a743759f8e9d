// This hook records where each test of Node's own runner is, because the runner prints that only for a failure.
// It runs in the process of one test file.
"use strict";
const { EventEmitter } = require("events");
const { Readable } = require("stream");
const { pathToFileURL } = require("url");

exports.attach = (record, testFile) => {
  const spellings = [testFile, pathToFileURL(testFile).href];
  const events = [];
  // The runner announces each result on a private stream, which inherits this method.
  Readable.prototype.emit = function (type, test) {
    if (type === "test:pass" || type === "test:fail") {
      // Drop the line if a function in another file declared the test, since it is then a line of that file.
      const line = spellings.includes(test?.file) ? test.line : null;
      events.push({ kind: "test", name: String(test?.name), text: String(test?.details?.duration_ms), path: testFile, line });
    }
    return EventEmitter.prototype.emit.apply(this, arguments);
  };
  // Write only at the end, because a test may have mocked the file system.
  process.on("exit", () => events.length && record(events));
};
