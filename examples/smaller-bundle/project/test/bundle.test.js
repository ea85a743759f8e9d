import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { runInNewContext } from "node:vm";
import "../build.js";

test("the bundle adds up orders, with nothing else loaded", () => {
  const shop = runInNewContext(`${readFileSync("dist/app.js", "utf8")}; shop`);
  const orders = [
    { customer: "ann", cents: 250 },
    { customer: "bob", cents: 100 },
    { customer: "ann", cents: 75 },
  ];
  assert.deepEqual({ ...shop.totalsByCustomer(orders) }, { ann: 325, bob: 100 });
});
