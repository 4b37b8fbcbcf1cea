fn main() {
    // `include_dir!` does not notice a file that is added.
    println!("cargo::rerun-if-changed=demo");
}
