export function net(): number { return 100; }
