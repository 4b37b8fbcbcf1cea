import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { count, label, total } from "./cart";
import { net } from "./helper";

test("total", () => expect(total(net())).toBe(120));

describe("labels", () => {
  test("label", () => expect(label(readFileSync("cart/name.txt", "utf8"))).toBe("tea!"));
});

test("count", () => expect(count(2)).toBe(4));

test("count wrongly", () => { throw new Error("a longer name"); });

test.skip("skipped", () => {});
