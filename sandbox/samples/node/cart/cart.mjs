import { rate } from "../tax/tax.mjs";

export function total(net) { return net + (net * rate()) / 100; }

export function label(name) { return `${name.trim()}!`; }

export function count(pairs) { return pairs * 2; }
