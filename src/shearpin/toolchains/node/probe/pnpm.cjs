// This hook makes `pnpm -r test` go on after a package's tests fail, so that every package's tests are counted.
"use strict";

exports.attach = () => {
  const words = process.argv.slice(2);
  const script = words.findIndex((word, index) => /^test($|:)/.test(word) && !/^(-F|--filter)$/.test(words[index - 1]));
  // The words after the script's name go to the script, and not to pnpm.
  const options = words.slice(0, Math.max(script, 0));
  const isRecursive = options.some((word) => /^(-r$|--recursive$|-F|--filter)/.test(word));
  if (isRecursive && !options.some((word) => /^(exec|dlx|--(no-)?bail.*)$/.test(word))) process.argv.splice(2, 0, "--no-bail");
};
