pub fn total(net: u32) -> u32 { net + net * tax::vat::rate() / 100 }

pub fn label(name: &str) -> String { format!("{}!", name.trim()) }

pub fn count(pairs: u32) -> u32 { pairs * 2 }

#[cfg(test)]
mod tests {
    #[test]
    fn count() { assert_eq!(super::count(2), 4); }

    #[test]
    fn count_wrongly() { panic!("a longer name"); }

    #[test]
    #[ignore = "not today"]
    fn skipped() {}
}
