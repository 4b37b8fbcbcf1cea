pub fn net() -> u32 { return 100; }
