export function rate() { return 20; }
