pub fn rate() -> u32 { return 20; }

#[cfg(test)]
mod tests {
    #[test]
    fn rate() { assert_eq!(super::rate(), 20); }
}
