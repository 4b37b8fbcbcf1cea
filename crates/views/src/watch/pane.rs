//! Laying out the selected task's tabs as lines that fit the console's detail pane.

use git::{DiffLineKind, FileDiff};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use sys::text::{duration, escape_invisible, one_line};
use view_models::{RowProgress, RowVisitState, RunDetails, TaskDetails};

use super::console::ConsoleState;
use crate::{StructuredText, Tone, report, wording};

/// A tab of the console's detail pane, which shows one aspect of the selected task.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub(super) enum DetailTab {
    /// The task's state, obligations, assumptions and intent.
    #[default]
    Summary,
    /// The recipe's rows, and how far the run has come.
    Recipe,
    /// The plan's cards and their states.
    Cards,
    /// The open findings.
    Findings,
    /// The task's committed change.
    Diff,
    /// The terminal of a live agent.
    Screen,
}

/// The content of the console's detail pane: the open tab of the selected task, laid out as lines of a given width.
#[derive(Default)]
pub(super) struct DetailPane {
    pub width: usize,
    pub height: usize,
    pub lines: Vec<Line<'static>>,
    /// For a diff, the index of the line at which each file starts, and the file's path.
    pub files: Vec<(usize, String)>,
    /// The index of the line that is kept visible until the user scrolls.
    focus: usize,
}

impl DetailPane {
    /// Lays out the console's open tab, `width` columns wide.
    pub fn of(console: &ConsoleState, width: usize) -> Self {
        let mut pane = Self { width, ..Self::default() };
        let output = StructuredText::default();
        match (&console.overview, &console.task_details) {
            (Some(Err(error)), _) | (_, Some(Err(error))) => pane.add(wording::error_with_hints(error)),
            (Some(Ok(overview)), _) if overview.tasks.is_empty() => {
                pane.add(wording::getting_started().followed_by(report::faults_section(&overview.faults)));
            }
            (Some(_), _) if console.selected.is_none() => pane.add_note("No task matches the filter. Esc clears it."),
            (_, None) => pane.add_note("Reading…"),
            (_, Some(Ok(task_details @ TaskDetails::Entry { item, body, .. }))) => {
                pane.add(
                    wording::status_summary(task_details)
                        .followed_by(wording::hints(task_details))
                        .section("Task", output.prose(&item.title).prose(body)),
                );
            }
            (overview, Some(Ok(task_details @ TaskDetails::Run(run)))) => match console.tab {
                DetailTab::Summary => pane.add(
                    wording::status_summary(task_details)
                        .followed_by(document_for_approval(run))
                        .followed_by(wording::obligations_and_assumptions(run))
                        .section("In a shell", wording::hints(task_details))
                        .section("Task", output.prose(&run.status.intent))
                        .followed_by(report::faults_section(
                            overview.iter().flatten().next().map_or(&[], |it| &it.faults),
                        )),
                ),
                DetailTab::Recipe => run.route.iter().for_each(|row| pane.add_route_row(row, run)),
                DetailTab::Cards if run.cards.is_empty() => pane.add_note("It has no cards."),
                DetailTab::Cards => pane.add(cards(run)),
                DetailTab::Findings if run.open_findings.is_empty() && run.status.findings.is_empty() => {
                    pane.add_note("No finding is open.");
                }
                DetailTab::Findings => pane.add(findings(run)),
                DetailTab::Diff => pane.add_change(run),
                DetailTab::Screen => pane.add_screen(console),
            },
        }
        pane
    }

    /// Returns the index of the first visible line, for the console's scroll position `scroll`.
    pub fn top(&self, scroll: Option<usize>) -> usize {
        scroll.unwrap_or((self.focus + 2).saturating_sub(self.height)).min(self.lines.len().saturating_sub(self.height))
    }

    /// Returns the scroll position after moving by `lines`. Returns `None` if that is the default position, so that the
    /// pane follows `focus` again.
    pub fn scrolled(&self, scroll: Option<usize>, lines: isize) -> Option<usize> {
        Some(self.top(Some(self.top(scroll).saturating_add_signed(lines)))).filter(|top| *top != self.top(None))
    }

    /// Appends a dim line of text.
    fn add_note(&mut self, text: &str) {
        self.add(StructuredText::default().text(Tone::Dim, text));
    }

    fn add(&mut self, output: StructuredText) {
        output.lines(self.width).into_iter().for_each(|line| self.push(styled(line), 0));
    }

    /// Appends `line`. What does not fit continues on the next lines from the column `indent`, so that no text is
    /// hidden.
    fn push(&mut self, line: Line<'static>, indent: usize) {
        // Only ASCII can take this shortcut: some scripts are drawn wider than a whole line of them measures.
        if line.width() <= self.width && line.spans.iter().all(|span| span.content.is_ascii()) {
            return self.lines.push(line);
        }
        let mut spans = Vec::<Span<'static>>::new();
        let mut used = 0;
        for letter in line.styled_graphemes(Style::new()) {
            let width = Span::raw(letter.symbol).width();
            if used + width > self.width {
                self.lines.push(std::mem::replace(&mut spans, vec![Span::raw(" ".repeat(indent))]).into());
                used = indent;
            }
            used += width;
            match spans.last_mut().filter(|span| span.style == letter.style) {
                Some(span) => span.content.to_mut().push_str(letter.symbol),
                None => spans.push(Span::styled(letter.symbol.to_owned(), letter.style)),
            }
        }
        self.lines.push(spans.into());
    }

    fn add_route_row(&mut self, row: &RowProgress, run: &RunDetails) {
        let (tone, mark) = match row.passage {
            RowVisitState::Current => (Tone::of_state(run.status.state), "▶"),
            RowVisitState::Passed => (Tone::Plain, "✓"),
            RowVisitState::Unvisited => (Tone::Dim, "·"),
        };
        let name_width = run.route.iter().map(|it| it.name.0.len()).max().unwrap_or(0) + 4;
        let name = format!("{}{}", if row.is_main { "" } else { "↳ " }, row.name);
        let time = if row.seconds > 0.0 { duration(row.seconds) } else { String::new() };
        let cost = if row.cost.0 > 0.0 { row.cost.to_string() } else { String::new() };
        let remarks = [
            (row.passage == RowVisitState::Current).then(|| (tone, format!("  {}", run.status.state))),
            wording::bounces(row, &run.status).map(|bounces| (Tone::Warning, format!("  {bounces}"))),
        ];
        let line =
            [(tone, format!("{mark} {name:name_width$}")), (Tone::Dim, format!("{:<11}{time:>7}{cost:>9}", row.phase))];
        self.focus = if row.passage == RowVisitState::Current { self.lines.len() } else { self.focus };
        self.push(styled(line.into_iter().chain(remarks.into_iter().flatten())), 2);
    }

    fn add_change(&mut self, run: &RunDetails) {
        let Some(change) = run.change.as_ref().filter(|change| !change.files.is_empty()) else {
            return self.add_note(run.faults.last().map_or("Nothing is committed yet.", String::as_str));
        };
        let tree = sys::text::abbreviate(change.tree.as_str());
        self.add_note(&format!("{}, tree {tree}", wording::change_size(change)));
        self.add(wording::truncation_notice(change, &run.status.task));
        change.files.iter().for_each(|file| self.add_file(file));
    }

    fn add_file(&mut self, file: &FileDiff) {
        let facts: String = file.facts.iter().map(|fact| format!(", {fact}")).collect();
        self.files.push((self.lines.len(), file.path.clone()));
        let name = span(Tone::Strong, &file.path).reversed();
        let size = format!(" +{} −{}{facts}", file.added, file.removed);
        self.push(Line::from(vec![name, span(Tone::Dim, &size)]), 0);
        for line in &file.lines {
            let (style, sign) = match line.kind {
                DiffLineKind::Added => (Style::new().green(), '+'),
                DiffLineKind::Removed => (Style::new().red(), '-'),
                DiffLineKind::Hunk | DiffLineKind::Remark => (Style::new().dim(), ' '),
                DiffLineKind::Same => (Style::new(), ' '),
            };
            let number = line.new.or(line.old).map(|number| number.to_string()).unwrap_or_default();
            let text = span(Tone::Plain, &format!("{sign}{}", line.text)).style(style);
            self.push(Line::from(vec![format!("{number:>5} ").dim(), text]), 7);
        }
    }

    fn add_screen(&mut self, console: &ConsoleState) {
        let Some(screen) = console.screen() else { return self.add_note("No agent is at work.") };
        if screen.text.trim().is_empty() {
            return self.add_note("The agent is at work, and has printed nothing.");
        }
        screen.text.trim_end().lines().for_each(|line| self.push(span(Tone::Plain, line.trim_end()).into(), 0));
        self.focus = self.lines.len();
    }
}

/// Returns the document that waits for approval under a heading, or nothing if none waits.
fn document_for_approval(run: &RunDetails) -> StructuredText {
    run.petition
        .iter()
        .fold(StructuredText::default(), |output, it| output.heading(format_args!("The {}", it.name)).prose(&it.text))
}

/// Returns the content of the Cards tab.
fn cards(run: &RunDetails) -> StructuredText {
    run.cards.iter().fold(StructuredText::default(), |output, card| {
        let (tone, state) = wording::card_state(card);
        let needs: Vec<String> = card.needs.iter().map(u32::to_string).collect();
        let after =
            if needs.is_empty() { String::new() } else { format!(" (after {})", sys::text::list_first_few(needs)) };
        let findings = card.findings.iter().map(|finding| format!("\n{}", wording::abridged_finding(finding)));
        let text = format!("{}{after}{}", one_line(&card.title), findings.collect::<String>());
        output.facts(tone, format_args!("{:>2} {state}", card.number), [text])
    })
}

/// Returns the content of the Findings tab: the reviews' open findings, after any other findings in the run's status.
fn findings(run: &RunDetails) -> StructuredText {
    let is_listed = |text: &&String| run.open_findings.iter().any(|open| open.finding.to_string() == **text);
    let others = run.status.findings.iter().filter(|text| !is_listed(text));
    wording::add_open_findings(
        StructuredText::default().facts(Tone::Warning, wording::label_of_findings(run), others),
        &run.open_findings,
    )
}

/// Converts pieces of text with tones into a line for ratatui.
pub(super) fn styled(line: impl IntoIterator<Item = (Tone, String)>) -> Line<'static> {
    line.into_iter().map(|(tone, text)| span(tone, &text)).collect()
}

/// Converts text with a tone into a span for ratatui. All text reaches the screen through this function, which makes
/// control characters visible.
pub(super) fn span(tone: Tone, text: &str) -> Span<'static> {
    let style = match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Dim => Style::new().dim(),
        Tone::Active => Style::new().cyan().bold(),
        Tone::Good => Style::new().green(),
        Tone::Warning => Style::new().yellow().bold(),
        Tone::Bad => Style::new().red().bold(),
    };
    Span::styled(escape_invisible(text).replace('\t', "    ").replace('\n', "␊"), style)
}
