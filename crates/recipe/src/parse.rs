//! Reading a recipe's YAML, and finding all its faults in one pass.

use std::path::Path;

use formats::yaml::{Document as Yaml, Fields};
use formats::{FileFault, FileFaults, did_you_mean};
use shed::{Flaw, Graph, Row, RowName};
use shuttle::{ModelChoice, ModelScope};
use sys::{ErrorCode, Result};

use crate::engine::ROW_KEYS;
use crate::{ConfiguredEngine, Descriptor, Key, RecipeEnding, RowWork, needs, plain_name};

pub const VERSION: u32 = 1;
pub const ROW_LIMIT: usize = 200;
pub const BOUNCE_LIMIT: u32 = 100;
const DEFAULT_BOUNCES: u32 = 3;

/// The rows that a run walks, read from a YAML file that has passed every check. `E` is what does their work.
#[derive(Debug, Clone)]
pub struct Recipe<E> {
    pub text: String,
    pub description: String,
    pub graph: Graph<RowWork<E>>,
    /// The models that its rows name.
    pub models: Vec<(ModelScope, ModelChoice)>,
    /// The rows that may lack what they need, by its name. A task whose weft has that already can run all the same.
    pub wants: Vec<(String, FileFault)>,
    /// Where each stencil that it uses is named.
    pub stencils: Vec<(String, FileFault)>,
}

impl<E: ConfiguredEngine> Recipe<E> {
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
        let fields: Vec<Fields<'_>> = items.iter().map(|item| item.fields(&Key::names(ROW_KEYS))).collect();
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
        let model =
            |(name, row): (&String, &Fields<'_>)| Some((ModelScope::Row(name.clone()), row.get("model")?.parsed()?));
        let models = names.iter().zip(&fields).filter_map(model).collect();
        let graph = Graph::new(rows).map_err(|flaws| flaws.iter().for_each(|flaw| report(flaw, &fields, &names)));
        let description = top.text("description").unwrap_or_default();
        let graph = yaml.faults().into_result(graph.ok()).map_err(broken)?;
        let at = |index: usize, key, message: String| Some(fields.get(index)?.get(key)?.spot().fault(message));
        let want = |want: needs::Want| Some((want.artifact, at(want.index, "name", want.message)?));
        let wants = needs::wants(&graph).into_iter().filter_map(want).collect();
        let named = |(index, row): (usize, &Row<Descriptor>)| {
            let of_the_agent = row.work.own_prompt.as_ref().and_then(|prompt| prompt.stencil.as_ref());
            let name = of_the_agent.or(row.work.review.as_ref().map(|review| &review.rubric))?;
            let message = format!("there is no stencil `{name}`; to write one: lyx stencil edit {name} --new");
            Some((name.clone(), at(index, "config", message)?))
        };
        let stencils = graph.rows().iter().enumerate().filter_map(named).collect();
        let graph = graph.with_work(works.into_iter().flatten());
        Ok(Self { text, description, graph, models, wants, stencils })
    }
}

fn report(flaw: &Flaw, fields: &[Fields<'_>], names: &[String]) {
    let remedy = flaw.unknown.as_ref().map(|name| format!("; {}", did_you_mean(&name.0, names))).unwrap_or_default();
    // A row without a name has its own fault, and being unreachable only follows from that.
    if let Some(value) = fields.get(flaw.index).and_then(|row| row.get(&flaw.part.to_string())) {
        value.reject::<()>(format!("{}{remedy}", flaw.message));
    }
}

/// Reads the routes of the row with this number. What is wrong is noted, and replaced by a stand-in.
fn read_row(fields: &Fields<'_>, number: usize, work: Descriptor) -> Row<Descriptor> {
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

/// A segment holds one ledger, so it holds one judge, and a mender needs the judge of its own subject.
fn check_reviews(rows: &[Row<Descriptor>], fields: &[Fields<'_>]) {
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

fn check_endings<E>(works: &[Option<RowWork<E>>], fields: &[Fields<'_>]) {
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
