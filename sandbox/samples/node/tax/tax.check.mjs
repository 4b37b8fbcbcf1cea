import { equal } from "node:assert";
import { test } from "node:test";
import { rate } from "./tax.mjs";

test("rate (in %) is 20", () => equal(rate(), 20));

test("missing", () => {});
