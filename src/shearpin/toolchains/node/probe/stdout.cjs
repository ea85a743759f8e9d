// This hook records what a type checker prints, so that it is certain which tool printed it and in which folder.
"use strict";
const childProcess = require("child_process");

exports.attach = (record) => {
  const checksNothing = /^(-v|-h|--version|--help|--init|--showConfig|--listFilesOnly|--clean)$/;
  if (process.argv.some((word) => checksNothing.test(word))) return;
  // Write the recording's start event now, even if the tool never prints anything.
  record([]);
  const write = process.stdout.write;
  process.stdout.write = function (chunk, ...rest) {
    record([{ kind: "output", text: String(chunk) }]);
    return write.call(this, chunk, ...rest);
  };
  relayNativeOutput();
  process.on("exit", (code) => record([{ kind: "end", exit: code }]));
};

// From TypeScript 7 on, the script only starts a native program, which inherits standard output.
// This makes that program's output pass through the script, where it is recorded.
function relayNativeOutput() {
  // Hide execve, which the script prefers, because it would replace this process and the probe in it.
  process.execve = undefined;
  const { execFileSync } = childProcess;
  childProcess.execFileSync = function (file, args, options) {
    if (options?.stdio !== "inherit") return execFileSync.apply(this, arguments);
    const piped = { ...options, stdio: ["inherit", "pipe", "inherit"], maxBuffer: Infinity };
    try {
      process.stdout.write(execFileSync(file, args, piped));
      return null;
    } catch (error) {
      if (error.stdout) process.stdout.write(error.stdout);
      throw error;
    }
  };
  require("module").syncBuiltinESMExports();
}
