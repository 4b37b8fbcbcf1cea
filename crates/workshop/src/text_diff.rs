//! The difference between two texts.

/// Returns a unified diff of two texts, each given after its file name. The diff is empty if the texts are the same.
pub(crate) fn patch((old_name, old): (&str, &str), (new_name, new): (&str, &str)) -> String {
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename(old_name.to_owned()).set_modified_filename(new_name.to_owned());
    if old == new { String::new() } else { options.create_patch(old, new).to_string() }
}
