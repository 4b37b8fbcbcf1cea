import { readFileSync } from "node:fs";
import { equal } from "node:assert";
import { describe, test } from "node:test";
import { count, label, total } from "./cart.mjs";
import { net } from "./helper.mjs";

test("total", () => equal(total(net()), 120));

describe("labels", () => {
  test("label", () => equal(label(readFileSync("cart/name.txt", "utf8")), "tea!"));
});

test("count", () => equal(count(2), 4));

test("count wrongly", () => { throw new Error("a longer name"); });

test.skip("skipped", () => {});
