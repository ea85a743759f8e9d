// Keeps a copy of what tsc or pyright prints: whose it is, and from which folder, is then beyond doubt.
"use strict";

exports.attach = (record) => {
  const checksNothing = /^(-v|-h|--version|--help|--init|--showConfig|--listFilesOnly|--clean)$/;
  if (process.argv.some((word) => checksNothing.test(word))) return;
  record([]);
  const write = process.stdout.write;
  process.stdout.write = function (chunk, ...rest) {
    record([{ kind: "output", text: String(chunk) }]);
    return write.call(this, chunk, ...rest);
  };
  process.on("exit", () => record([{ kind: "end" }]));
};
