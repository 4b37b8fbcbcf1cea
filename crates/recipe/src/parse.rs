//! Reading a recipe's YAML, and finding all its faults in one pass.

use std::path::Path;

use formats::yaml::{YamlDocument as Yaml, YamlMapping};
use formats::{FileFault, FileFaults, did_you_mean};
use shed::{Graph, Row, RowFault, RowName};
use shuttle::{ModelChoice, ModelScope};
use sys::{ErrorCode, Result};

use crate::engine::ROW_KEYS;
use crate::{ConfiguredEngine, RecipeEnding, RecipeKey, RowDescriptor, RowWork, missing_inputs, plain_name};

/// The version of the recipe format.
pub const VERSION: u32 = 1;
/// The most rows that a recipe may have.
pub const ROW_LIMIT: usize = 200;
/// The largest value of a row's `max_bounces`.
pub const BOUNCE_LIMIT: u32 = 100;
const DEFAULT_BOUNCES: u32 = 3;

/// A parsed and validated recipe: the rows (stages) that a run goes through, and the routes between them, read from a
/// YAML file. `E` is the type of the engines that do the rows' work.
#[derive(Debug, Clone)]
pub struct Recipe<E> {
    /// The YAML text that the recipe was parsed from.
    pub text: String,
    /// What the recipe is for, in its own words.
    pub description: String,
    /// The rows, and the routes between them.
    pub graph: Graph<RowWork<E>>,
    /// The models that the recipe's rows name.
    pub models: Vec<(ModelScope, ModelChoice)>,
    /// The documents and artifacts that a run may lack at a row that needs them: each one's name, with the fault to
    /// report. A task whose weft has them already can run all the same.
    pub missing_inputs: Vec<(String, FileFault)>,
    /// The stencils that the rows name: each one's name, with the fault to report if it does not exist.
    pub stencil_uses: Vec<(String, FileFault)>,
}

impl<E: ConfiguredEngine> Recipe<E> {
    /// Parses and validates a recipe's text. The error lists every fault that was found, and `path` names the file
    /// there.
    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let broken = |faults: FileFaults| {
            faults.into_error(ErrorCode::BadRecipe).hint("edit the recipe, or pick another with --recipe")
        };
        let file = path.to_string_lossy();
        let yaml = Yaml::parse(&file, &text).map_err(broken)?;
        let top = yaml.root().fields(&["version", "name", "description", "rows"]);
        top.check_version(VERSION).map_err(|found| sys::stored::newer_format(path, found, VERSION))?;

        let items = top.list("rows");
        if items.is_empty() || items.len() > ROW_LIMIT {
            let mut faults = yaml.faults();
            faults.push(FileFault::at(&file, 1, format!("a recipe needs `rows`: a list of 1 to {ROW_LIMIT} rows")));
            return Err(broken(faults));
        }
        let fields: Vec<YamlMapping<'_>> = items.iter().map(|item| item.fields(&RecipeKey::names(ROW_KEYS))).collect();
        let works = Vec::from_iter(fields.iter().map(RowWork::<E>::read));
        // A row whose work cannot be read still has its routes checked, in the same pass.
        let descriptors =
            works.iter().map(|work| work.as_ref().map(|work| work.descriptor.clone()).unwrap_or_default());
        let rows = Vec::from_iter(
            fields.iter().zip(descriptors).zip(1..).map(|((row, it), number)| read_row(row, number, it)),
        );
        check_reviews(&rows, &fields);
        check_endings(&works, &fields);
        let names: Vec<String> = rows.iter().map(|row| row.name.to_string()).collect();
        let model = |(name, row): (&String, &YamlMapping<'_>)| {
            Some((ModelScope::Row(name.clone()), row.get("model")?.parsed()?))
        };
        let models = names.iter().zip(&fields).filter_map(model).collect();
        let graph = Graph::new(rows).map_err(|flaws| flaws.iter().for_each(|flaw| report_flaw(flaw, &fields, &names)));
        let description = top.text("description").unwrap_or_default();
        let graph = yaml.faults().into_result(graph.ok()).map_err(broken)?;
        let at = |index: usize, key, message: String| Some(fields.get(index)?.get(key)?.location().fault(message));
        let locate =
            |input: missing_inputs::MissingInput| Some((input.artifact, at(input.index, "name", input.message)?));
        let missing_inputs = missing_inputs::find(&graph).into_iter().filter_map(locate).collect();
        let named = |(index, row): (usize, &Row<RowDescriptor>)| {
            let of_the_agent = row.work.custom_prompt.as_ref().and_then(|prompt| prompt.stencil.as_ref());
            let name = of_the_agent.or(row.work.review.as_ref().map(|review| &review.rubric))?;
            let message = format!("there is no stencil `{name}`; to write one: lyx stencil edit {name} --new");
            Some((name.clone(), at(index, "config", message)?))
        };
        let stencil_uses = graph.rows().iter().enumerate().filter_map(named).collect();
        let graph = graph.with_work(works.into_iter().flatten());
        Ok(Self { text, description, graph, models, missing_inputs, stencil_uses })
    }
}

/// Notes a flaw in the graph of rows as a fault at the YAML value that causes it.
fn report_flaw(flaw: &RowFault, fields: &[YamlMapping<'_>], names: &[String]) {
    let remedy =
        flaw.unknown_row.as_ref().map(|name| format!("; {}", did_you_mean(&name.0, names))).unwrap_or_default();
    // A row without a name has a fault already, and that it is unreachable would only repeat that fault.
    if let Some(value) = fields.get(flaw.index).and_then(|row| row.get(&flaw.field.to_string())) {
        value.reject::<()>(format!("{}{remedy}", flaw.message));
    }
}

/// Reads the name and the routes of the row with this number. A faulty value is noted, and replaced by a placeholder.
fn read_row(fields: &YamlMapping<'_>, number: usize, work: RowDescriptor) -> Row<RowDescriptor> {
    let name = fields.require("name", "My-Row").and_then(plain_name);
    let target = |key| fields.text(key).map(RowName);
    let max_bounces = fields.get("max_bounces").and_then(|value| value.number(0, BOUNCE_LIMIT));
    Row {
        name: RowName(name.unwrap_or_else(|| format!("row {number}"))),
        on_done: target("on_done"),
        on_stuck: target("on_stuck"),
        segment: fields.get("segment").and_then(plain_name).map(|segment| segment.to_lowercase()),
        max_bounces: max_bounces.unwrap_or(DEFAULT_BOUNCES),
        work,
    }
}

/// Notes a fault for each review row whose segment does not have exactly one judge, of the row's own subject. A segment
/// has one ledger of findings, so it can have only one judge.
fn check_reviews(rows: &[Row<RowDescriptor>], fields: &[YamlMapping<'_>]) {
    for (row, fields) in rows.iter().zip(fields) {
        let (Some(review), Some(engine)) = (&row.work.review, fields.get("engine")) else { continue };
        let segment = rows.iter().filter(|other| other.segment == row.segment);
        let judged = Vec::from_iter(segment.filter_map(|other| Some(other.work.judging()?.subject)));
        let subject = review.subject;
        if row.segment.is_none() {
            engine.reject::<()>("a review row needs a `segment`, which its Bouncer and Burler share");
        } else if judged != [subject] {
            engine.reject::<()>(format!("this row's segment must have exactly one Bouncer, with `subject: {subject}`"));
        }
    }
}

/// Notes a fault for each row that ends the recipe and still has an `on_done`.
fn check_endings<E>(works: &[Option<RowWork<E>>], fields: &[YamlMapping<'_>]) {
    for (work, fields) in works.iter().zip(fields) {
        let (Some(work), Some(next)) = (work, fields.get("on_done")) else { continue };
        let why = match work.descriptor.ending {
            Some(RecipeEnding::Lands) => "a task lands once",
            Some(RecipeEnding::ChoosesRecipe) => "the run goes on in the chosen recipe",
            None => continue,
        };
        next.reject::<()>(format!("{why}, so no row can follow {}; remove `on_done`", work.engine_name));
    }
}
