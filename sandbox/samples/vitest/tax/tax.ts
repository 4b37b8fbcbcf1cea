export function rate(): number { return 20; }
