// This hook makes Turborepo pass Shearpin's variables to its tasks, and go on after a package's tests fail.
"use strict";

exports.attach = () => {
  // In its strict mode, Turborepo drops all variables but a few. Those that begin with TURBO_ stay, and so does
  // NODE_OPTIONS. So preload.cjs still runs in each task, and unpacks TURBO_SHEARPIN_VARIABLES.
  const variables = Object.entries(process.env).filter(([name]) => name.startsWith("SHEARPIN_"));
  process.env.TURBO_SHEARPIN_VARIABLES = JSON.stringify(Object.fromEntries(variables));
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  const words = process.argv.slice(2, end);
  const tasks = words.filter((word) => word !== "run" && !word.startsWith("-"));
  // Go on only if every task is a check. A task such as `deploy` must not follow a failure.
  const isCheck = (task) => /(^|#)(test|lint|check|typecheck|build)/.test(task);
  const areChecks = words.every((word, index) => !tasks.includes(word) || isCheck(word) || /^(-F|--filter)$/.test(words[index - 1]));
  if (areChecks && tasks.some((task) => task.includes("test")) && !words.some((word) => word.startsWith("--continue"))) {
    process.argv.splice(end, 0, "--continue");
  }
};
