export function net() { return 100; }
