//! Recipes: the rows that a run walks, and the engine that does each row's work.

pub mod engine;
mod needs;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use burler::Subject;
use fabric::Hub;
use formats::yaml::{Document as Yaml, Fields};
use formats::{Fault, Faults, did_you_mean};
use shed::{Flaw, Graph, Row, RowName};
use shuttle::{Brief, Choice, Layer, Role, Stencils};
use sys::{Code, Error, Result, fs};

use self::work::plain_name;
pub use self::work::{Cards, Errand, Petition, Rubric, Script, Work};

pub const VERSION: u32 = 1;
pub const ROW_LIMIT: usize = 200;
pub const BOUNCE_LIMIT: u32 = 100;
const DEFAULT_BOUNCES: u32 = 3;

/// A recipe that has passed every check.
#[derive(Debug, Clone)]
pub struct Recipe {
    pub text: String,
    pub description: String,
    pub graph: Graph<Work>,
    /// The models that its rows name.
    pub models: Vec<(Layer, Choice)>,
    /// The rows that may lack what they need, by its name. A task whose weft has that already can run all the same.
    pub wants: Vec<(String, Fault)>,
    /// Where each stencil that it uses is named.
    pub stencils: Vec<(String, Fault)>,
}

impl Recipe {
    /// `name` is a recipe on the board, a shipped one, or a file as seen from `folder`.
    pub fn find(name: &str, hub: Option<&Hub>, folder: &Path) -> Result<Self> {
        let shipped = recipes::SHIPPED.iter().find(|(shipped, _)| *shipped == name);
        match (Self::file_of(name, hub, folder), shipped) {
            (Some(file), _) => Self::parse(&file, fs::read_text(&file)?),
            (None, Some((_, text))) => Self::parse(Path::new(name), text.to_string()),
            (None, None) => Err(Error::new(
                Code::BadRecipe,
                format!("there is no recipe `{name}`; {}", did_you_mean(name, Self::names(hub))),
            )
            .hint("give a recipe's name, or the path of a YAML file; see: lyx recipe list")),
        }
    }

    /// The file that [`Recipe::find`] reads, unless it takes a shipped recipe or finds none.
    pub fn file_of(name: &str, hub: Option<&Hub>, folder: &Path) -> Option<PathBuf> {
        if name.contains(['/', '.']) {
            return Some(folder.join(name));
        }
        let mut on_board =
            hub.into_iter().flat_map(|hub| ["yaml", "yml"].map(|it| folder_of(hub).join(format!("{name}.{it}"))));
        let is_shipped = recipes::SHIPPED.iter().any(|(shipped, _)| *shipped == name);
        on_board.find(|file| file.exists()).or(Some(folder.join(name)).filter(|file| !is_shipped && file.is_file()))
    }

    /// Of those on the board, and of the shipped ones.
    pub fn names(hub: Option<&Hub>) -> BTreeSet<String> {
        let on_board = hub.and_then(|hub| fs::entries(&folder_of(hub)).ok()).unwrap_or_default();
        let is_recipe = |file: &&PathBuf| file.extension().is_some_and(|it| it == "yaml" || it == "yml");
        let stems = on_board.iter().filter(is_recipe).filter_map(|file| file.file_stem()?.to_str());
        let stems = stems.filter(|stem| !stem.contains('.'));
        stems.chain(recipes::SHIPPED.iter().map(|(name, _)| *name)).map(String::from).collect()
    }

    /// What `fabric merge` walks: the landing alone.
    pub(crate) fn by_hand() -> Result<Self> {
        Self::parse(
            Path::new("merge"),
            format!("version: {VERSION}\nrows:\n  - {{name: Finalize, engine: Finalize}}\n"),
        )
    }

    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let broken =
            |faults: Faults| faults.into_error(Code::BadRecipe).hint("edit the recipe, or pick another with --recipe");
        let file = path.to_string_lossy();
        let yaml = Yaml::parse(&file, &text).map_err(broken)?;
        let top = yaml.root().fields(&["version", "name", "description", "rows"]);
        top.check_version(VERSION).map_err(|found| sys::stored::newer_format(path, found, VERSION))?;

        let items = top.list("rows");
        if items.is_empty() || items.len() > ROW_LIMIT {
            let mut faults = yaml.faults();
            faults.push(Fault::at(&file, 1, format!("a recipe needs `rows`: a list of 1 to {ROW_LIMIT} rows")));
            return Err(broken(faults));
        }
        let fields: Vec<Fields<'_>> = items.iter().map(|item| item.fields(&engine::names(engine::ROW))).collect();
        let rows: Vec<Row<Work>> = fields.iter().enumerate().map(|(index, fields)| read_row(index, fields)).collect();
        check_reviews(&rows, &fields);
        check_landings(&rows, &fields);
        let names: Vec<String> = rows.iter().map(|row| row.name.to_string()).collect();
        let model = |(name, row): (&String, &Fields<'_>)| Some((Layer::Row(name.clone()), row.get("model")?.parsed()?));
        let models = names.iter().zip(&fields).filter_map(model).collect();
        let graph = Graph::new(rows).map_err(|flaws| flaws.iter().for_each(|flaw| report(flaw, &fields, &names)));
        let description = top.text("description").unwrap_or_default();
        let graph = yaml.faults().or(graph.ok()).map_err(broken)?;
        let at = |index: usize, key, message: String| Some(fields.get(index)?.get(key)?.spot().fault(message));
        let want = |want: needs::Want| Some((want.artifact, at(want.index, "name", want.message)?));
        let wants = needs::wants(&graph).into_iter().filter_map(want).collect();
        let named = |(index, row): (usize, &Row<Work>)| {
            let name = match &row.work {
                Work::Agent(errand) => errand.stencil.as_ref()?,
                work => &work.rubric()?.stencil,
            };
            let message = format!("there is no stencil `{name}`; to write one: lyx stencil edit {name} --new");
            Some((name.clone(), at(index, "config", message)?))
        };
        let stencils = graph.rows().iter().enumerate().filter_map(named).collect();
        Ok(Self { text, description, graph, models, wants, stencils })
    }

    /// What would stop a run of it half way. `has` says which artifacts the task has to begin with.
    pub fn pitfalls(&self, stencils: &Stencils, has: impl Fn(&str) -> bool) -> Faults {
        let lacking = self.wants.iter().filter(|(artifact, _)| !has(artifact));
        let missing = self.stencils.iter().filter(|(name, _)| stencils.source(name) == Ok(None));
        Faults(lacking.chain(missing).map(|(_, fault)| fault.clone()).collect())
    }

    /// Made-up facts for each prompt that a run of it may need.
    pub fn briefs(&self) -> Vec<Brief> {
        let errands =
            self.graph.rows().iter().filter_map(|row| if let Work::Agent(it) = &row.work { Some(it) } else { None });
        let place = |name: &String| (name.clone(), PathBuf::from("/sample"));
        let mut briefs = Stencils::samples(&self.reviews());
        for errand in errands.clone() {
            let mut brief = errand.filling(Brief { may_edit: errand.edits, ..Brief::sample(Role::Agent) });
            brief.outputs.extend(errand.writes.iter().map(place));
            briefs.push(brief);
        }
        briefs.iter_mut().for_each(|brief| brief.inputs.extend(errands.clone().flat_map(|it| &it.writes).map(place)));
        briefs
    }

    /// Whether a run of it can end in a landing.
    pub fn lands(&self) -> bool {
        self.is_a_router() || self.first_with(&Work::Finalize).is_some()
    }

    /// The texts of the sound recipes on the board and of the shipped ones, other than those that only choose one.
    pub(crate) fn choices(hub: Option<&Hub>, has_local_model: bool) -> BTreeMap<String, String> {
        let names = Self::names(hub).into_iter();
        let found = names.filter_map(|name| Some((Self::find(&name, hub, Path::new("/")).ok()?, name)));
        let is_unnamed = |it: &Choice| it.first.engine == Some(shuttle::EngineName::Local) && it.first.name.is_none();
        let can_run = |recipe: &Self| has_local_model || !recipe.models.iter().any(|(_, choice)| is_unnamed(choice));
        found
            .filter(|(recipe, _)| !recipe.is_a_router() && can_run(recipe))
            .map(|(recipe, name)| (name, recipe.text))
            .collect()
    }

    pub(crate) fn is_a_router(&self) -> bool {
        self.graph.rows().iter().any(|row| matches!(row.work, Work::Route(_)))
    }

    /// Where a run goes on that has been through another recipe's Preflight.
    pub(crate) fn entry_after_preflight(&self) -> &Row<Work> {
        let entry = self.graph.entry();
        entry
            .on_done
            .as_ref()
            .filter(|_| entry.work == Work::Preflight)
            .and_then(|next| self.graph.row(next))
            .unwrap_or(entry)
    }

    /// The segment and the rubric of each review of the code.
    pub(crate) fn code_reviews(&self) -> impl Iterator<Item = (&str, &str)> {
        self.graph.rows().iter().filter_map(|row| match (&row.work, &row.segment) {
            (Work::Bouncer(Rubric { subject: Subject::Code, stencil }), Some(segment)) => {
                Some((&**segment, &**stencil))
            }
            _ => None,
        })
    }

    /// The subject and rubric of each review, as stencils know them.
    pub(crate) fn reviews(&self) -> Vec<(String, String)> {
        let rubrics = self.graph.rows().iter().filter_map(|row| row.work.rubric());
        let mut reviews: Vec<_> = rubrics.map(|rubric| (rubric.subject.to_string(), rubric.stencil.clone())).collect();
        reviews.dedup();
        reviews
    }

    /// Fails unless a run at `from` is sure to come to the row `name`, in any letter case, before it is done.
    pub(crate) fn require_ahead(&self, from: &RowName, name: &str) -> Result<()> {
        let route = std::iter::successors(self.graph.row(from), |row| self.graph.row(row.on_done.as_ref()?));
        let ahead: Vec<&str> = route.map(|row| row.name.0.as_str()).collect();
        if ahead.iter().any(|row| row.eq_ignore_ascii_case(name)) {
            return Ok(());
        }
        let message = format!("`{name}` is no row that lies ahead of the run; {}", did_you_mean(name, &ahead));
        Err(Error::new(Code::BadInput, message).hint(format!("these do: {}", ahead.join(", "))))
    }

    pub(crate) fn first_with(&self, work: &Work) -> Option<&Row<Work>> {
        self.graph.rows().iter().find(|row| row.work == *work)
    }
}

/// What is wrong is noted and replaced by a stand-in, so that the routes can be checked in the same pass.
fn read_row(index: usize, fields: &Fields<'_>) -> Row<Work> {
    let target = |key| fields.text(key).map(RowName);
    Row {
        name: RowName(
            fields.require("name", "My-Row").and_then(plain_name).unwrap_or_else(|| format!("row {}", index + 1)),
        ),
        on_done: target("on_done"),
        on_stuck: target("on_stuck"),
        segment: fields.get("segment").and_then(plain_name).map(|segment| segment.to_lowercase()),
        max_bounces: fields
            .get("max_bounces")
            .and_then(|value| value.number(0, BOUNCE_LIMIT))
            .unwrap_or(DEFAULT_BOUNCES),
        work: Work::read(fields).unwrap_or(Work::Preflight),
    }
}

/// A segment holds one ledger, so it holds one judge, and a mender needs the judge of its own subject.
fn check_reviews(rows: &[Row<Work>], fields: &[Fields<'_>]) {
    for (row, fields) in rows.iter().zip(fields) {
        let (Some(rubric), Some(engine)) = (row.work.rubric(), fields.get("engine")) else { continue };
        let judges = rows.iter().filter(|other| other.segment == row.segment && matches!(other.work, Work::Bouncer(_)));
        let subjects: Vec<Subject> = judges.filter_map(|judge| Some(judge.work.rubric()?.subject)).collect();
        if row.segment.is_none() {
            engine.reject::<()>("a review row needs a `segment`, which its Bouncer and Burler share");
        } else if subjects != [rubric.subject] {
            engine.reject::<()>(format!(
                "this row's segment must have exactly one Bouncer, with `subject: {}`",
                rubric.subject
            ));
        }
    }
}

fn check_landings(rows: &[Row<Work>], fields: &[Fields<'_>]) {
    for (row, next) in rows.iter().zip(fields).filter_map(|(row, fields)| Some((row, fields.get("on_done")?))) {
        match row.work {
            Work::Finalize => next.reject("a task lands once, so no row can follow Finalize; remove `on_done`"),
            Work::Route(_) => {
                next.reject("the run goes on in the chosen recipe, so no row can follow Route; remove `on_done`")
            }
            _ => Some(()),
        };
    }
}

fn report(flaw: &Flaw, fields: &[Fields<'_>], names: &[String]) {
    let remedy = flaw.unknown.as_ref().map(|name| format!("; {}", did_you_mean(&name.0, names))).unwrap_or_default();
    // A row without a name has its own fault, and being unreachable only follows from that.
    if let Some(value) = fields.get(flaw.index).and_then(|row| row.get(&flaw.part.to_string())) {
        value.reject::<()>(format!("{}{remedy}", flaw.message));
    }
}

fn folder_of(hub: &Hub) -> PathBuf {
    hub.board_folder().join("recipes")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(text: &str) -> Vec<String> {
        Recipe::parse(Path::new("r"), text.to_owned()).unwrap_err().message.lines().map(String::from).collect()
    }

    #[test]
    fn the_shipped_recipes_are_sound() {
        let rows = |name| Recipe::find(name, None, Path::new("/")).unwrap().graph.rows().len();
        assert_eq!((rows("loom"), rows("quick"), rows("auto")), (17, 8, 2));
        for name in Recipe::names(None) {
            let recipe = Recipe::find(&name, None, Path::new("/")).unwrap();
            let stencils = Stencils::default();
            assert_eq!(
                [recipe.pitfalls(&stencils, |_| false), stencils.faults(&recipe.briefs())],
                [Faults::default(), Faults::default()]
            );
        }
    }

    #[test]
    fn a_route_that_goes_round_the_writer_of_what_a_row_needs_is_found() {
        let recipe = "rows:
  - {name: Probe, engine: Shell, config: {run: make}, on_done: Study, on_stuck: Mend}
  - {name: Study, engine: Agent, config: {prompt: Study, writes: notes}, on_done: Mend}
  - {name: Mend, engine: Agent, config: {stencil: mend, needs: notes}, on_done: Work}
  - {name: Work, engine: Webster}
";
        let recipe = Recipe::parse(Path::new("r"), recipe.to_owned()).unwrap();
        let found = recipe.pitfalls(&Stencils::default(), |name| name == "plan").lines();
        assert_eq!(
            found,
            [
                "r:4: this row needs the notes, and no row has written that on the route Probe → Mend; have `Study` done before it",
                "r:4: there is no stencil `mend`; to write one: lyx stencil edit mend --new"
            ]
        );
        assert!(
            recipe
                .pitfalls(&Stencils::default(), |_| false)
                .lines()
                .iter()
                .any(|it| it.starts_with("r:5: this row needs the plan"))
        );
    }

    #[test]
    fn every_fault_is_reported_with_its_line() {
        let recipe = "\
rows:
  - name: A
    engine: Preflite
    on_done: B
    retries: 2
  - name: B
    engine: Bouncer
    segment: review
    config: {subject: code, rubrik: x}
    on_stuck: A
    on_done: A
  - name: b
    engine: Write
  - name: Lost
    engine: Burler
    config: {subject: plan}
    max_bounces: .inf
";
        let expected = [
            "r:3: `Preflite` is not a known `engine`; did you mean `Preflight`?",
            "r:5: unknown key `retries`",
            "r:9: unknown key `rubrik`; did you mean `rubric`?",
            "r:10: the bounce to `A` leaves this row's segment",
            "r:11: `on_done` makes a loop with no bound (A, B)",
            "r:12: `document` is missing",
            "r:12: another row is named `b` too",
            "r:14: no route from the first row reaches `Lost`",
            "r:15: a review row needs a `segment`",
            "r:17: `max_bounces` must be a whole number from 0 to 100",
        ];
        let found = faults(recipe);
        assert_eq!(found.len(), expected.len(), "{found:#?}");
        found.iter().zip(expected).for_each(|(found, expected)| assert!(found.starts_with(expected), "{found}"));
    }

    #[test]
    fn an_unknown_target_is_not_buried_under_what_it_cuts_off() {
        let recipe =
            "rows:\n  - {name: A, engine: Publish, on_done: Finalise}\n  - {name: Finalize, engine: Finalize}\n";
        assert_eq!(
            faults(recipe),
            ["r:2: `on_done` names `Finalise`, and there is no such row; did you mean `Finalize`?"]
        );
    }

    #[test]
    fn a_newer_recipe_is_refused_as_such() {
        assert_eq!(Recipe::parse(Path::new("r"), "version: 2\nsteps: []".into()).unwrap_err().code, Code::NewerFormat);
    }

    #[test]
    fn fuzz_recipes() {
        let shipped = Vec::from_iter(recipes::SHIPPED.iter().map(|(_, text)| *text));
        fuzz::text(&shipped, |it| Recipe::parse(Path::new("f"), it.to_owned()).err());
    }
}
