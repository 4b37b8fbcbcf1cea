pub mod vat;

#[cfg(test)]
mod tests {
    #[test]
    fn count() { panic!("a namesake"); }

    #[test]
    fn missing() {}
}
