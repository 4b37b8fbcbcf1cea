import { rate } from "../tax/tax";

export function total(net: number): number { return net + (net * rate()) / 100; }

export function label(name: string): string { return `${name.trim()}!`; }

export function count(pairs: number): number { return pairs * 2; }
