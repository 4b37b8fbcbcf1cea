import { expect, test } from "vitest";
import { rate } from "./tax";

test("rate (in %) is 20", () => expect(rate()).toBe(20));

test("count", () => { throw new Error("a namesake"); });

test("missing", () => {});
