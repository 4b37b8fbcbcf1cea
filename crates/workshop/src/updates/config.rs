//! Updating the comments in the board's config files, and the schemas, to those of this lyx. No setting's value
//! changes.

use fabric::{ApplyMode, Hub, HubAction, HubActionResult};
use formats::yaml::{YamlDocument, YamlValue};
use git::StoreSnapshot;
use settings::config::{SettingKey, SettingsModule};
use settings::{ShippedFile, ShippedFolder};
use sys::Result;
use sys::fs::{self, FilesByPath};

/// Updates the config files' comments and the schemas, and commits them to the board. Returns what was done, or in a
/// dry run what would be done. A config file that is invalid is left as it is.
pub fn reconcile(hub: &Hub, mode: ApplyMode) -> Result<Vec<HubAction>> {
    let board = (mode == ApplyMode::Apply).then(|| hub.board().open()).transpose()?;
    let mut items = Vec::new();
    let mut writes = FilesByPath::new();
    let is_on_disk = |path: &str, content: &[u8]| {
        fs::read(&hub.board_folder().join(path)).is_ok_and(|it| it.as_deref() == Some(content))
    };
    for (module, file) in SettingsModule::ALL.iter().zip(ShippedFolder::Config.files()) {
        let item = HubAction::new(module, "bring its comments up to date");
        if let Err(cause) = module.check(Some(hub)) {
            items.push(item.with_result(HubActionResult::Refused, cause));
            continue;
        }
        let [_, copy] = file.base_and_copy(hub)?;
        let text = with_updated_comments(*module, &base_template(hub, &file)?, &copy, &file.text);
        if text != copy || !hub.board_folder().join(file.path()).exists() {
            let added: Vec<&str> =
                module.keys().iter().filter(|key| !mentions(&copy, key)).map(|key| key.name).collect();
            let action = format!("add {}", sys::text::list_first_few(&added));
            items.push(if added.is_empty() { item } else { HubAction { action, ..item } });
            writes.extend([(file.path(), text.into()), (file.base_path(), file.text.into())]);
        }
    }
    let schemas: FilesByPath =
        steering::adopt::schemas().filter(|(path, content)| !is_on_disk(path, content)).collect();
    items.extend((!schemas.is_empty()).then(|| HubAction::new("schemas", "write them anew")));
    if let Some(mut board) = board {
        writes.into_iter().chain(schemas).for_each(|(path, content)| board.store.write(path, content));
        board.store.commit("Bring the config up to date")?;
        drop(board);
        settings::config::sync_board(hub)?;
    }
    Ok(items.into_iter().map(|item| item.carry_out(mode, || Ok(()))).collect())
}

/// Returns the template that the config file was last updated to, or else the file's first text in the board's history.
fn base_template(hub: &Hub, file: &ShippedFile) -> Result<String> {
    let noted = fs::read(&hub.board_folder().join(file.base_path()))?;
    let first = || {
        hub.board()
            .snapshot()?
            .earliest(|then: &StoreSnapshot| Ok(then.read(&file.path())?.is_some()))?
            .map_or(Ok(None), |then| then.read(&file.path()))
    };
    Ok(noted
        .map_or_else(first, |bytes| Ok(Some(bytes)))?
        .and_then(|bytes| sys::text::decode(&bytes))
        .unwrap_or_default())
}

/// Returns `copy` with the changes from `base` to `template` merged in, unless that would change a value. Keys that the
/// text does not mention are appended from the template, and a missing schema line is added.
fn with_updated_comments(module: SettingsModule, base: &str, copy: &str, template: &str) -> String {
    let (merged, _) = git::merge_lines([base, copy, template].map(str::as_bytes));
    // If `base` is a file that the operator wrote, a merge would mistake its values and comments for the old
    // template's.
    let is_a_template = base.lines().any(|line| line.ends_with("The defaults are shown as comments."));
    let merged = sys::text::decode(&merged).filter(|text| is_a_template && values(text) == values(copy));
    let mut text = merged.unwrap_or_else(|| copy.to_owned());
    for key in Vec::from_iter(module.keys().iter().filter(|key| !mentions(&text, key))) {
        text = format!("{}\n{}", text.trim_end(), key.template());
    }
    match template.lines().next().filter(|_| !text.contains("$schema=")) {
        Some(schema) => format!("{schema}\n{text}"),
        None => text,
    }
}

/// Returns whether a line of `text` sets `key`, or does so in a comment.
fn mentions(text: &str, key: &SettingKey) -> bool {
    let name_on = |line: &str| line.trim_start_matches(['#', ' ']).split_once(':').map(|(name, _)| name.to_owned());
    text.lines().filter_map(name_on).any(|name| formats::yaml::same_word(&name, key.name))
}

/// Returns each top-level key of the YAML `text` with its value, or `None` if the text cannot be parsed.
fn values(text: &str) -> Option<Vec<(String, Option<String>)>> {
    let document = YamlDocument::parse("", text).ok()?;
    let keys = document.root().keys();
    let fields = document.root().fields(&keys);
    Some(keys.iter().map(|key| (key.to_string(), fields.get(key).and_then(YamlValue::joined))).collect())
}
