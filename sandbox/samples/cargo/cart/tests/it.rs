mod helper;

#[test]
fn total() { assert_eq!(cart::total(helper::net()), 120); }

#[test]
fn label() { assert_eq!(cart::label(include_str!("name.txt")), "tea!"); }
