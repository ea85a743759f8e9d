import { buildSync } from "esbuild";

buildSync({
  entryPoints: ["src/main.js"],
  outfile: "dist/app.js",
  bundle: true,
  globalName: "shop",
});
