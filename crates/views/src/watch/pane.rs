//! The tabs of the chosen task, as lines that fit the pane.

use git::{DiffLineKind, FileDiff};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use sys::text::{duration, escape_invisible, one_line};
use view_models::{Dossier, Passage, Station, Subject};

use super::console::Console;
use crate::{Sheet, Tone, report, wording};

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub(super) enum Tab {
    #[default]
    Summary,
    Recipe,
    Cards,
    Findings,
    Diff,
    Screen,
}

#[derive(Default)]
pub(super) struct Pane {
    pub width: usize,
    pub height: usize,
    pub lines: Vec<Line<'static>>,
    /// The line at which each file of a diff starts, and its name.
    pub files: Vec<(usize, String)>,
    /// The line that is kept in sight until the user scrolls.
    focus: usize,
}

impl Pane {
    pub fn of(console: &Console, width: usize) -> Self {
        let mut pane = Self { width, ..Self::default() };
        let sheet = Sheet::default();
        match (&console.overview, &console.subject) {
            (Some(Err(error)), _) | (_, Some(Err(error))) => pane.add(wording::refusal(error)),
            (Some(Ok(overview)), _) if overview.tasks.is_empty() => {
                pane.add(wording::first_steps().then(report::faults(&overview.faults)));
            }
            (Some(_), _) if console.chosen.is_none() => pane.say("No task matches the filter. Esc clears it."),
            (_, None) => pane.say("Reading…"),
            (_, Some(Ok(subject @ Subject::Entry { item, body, .. }))) => {
                pane.add(
                    wording::situation(subject)
                        .then(wording::hints(subject))
                        .section("Task", sheet.prose(&item.title).prose(body)),
                );
            }
            (overview, Some(Ok(subject @ Subject::Run(dossier)))) => match console.tab {
                Tab::Summary => pane.add(
                    wording::situation(subject)
                        .then(petition(dossier))
                        .then(wording::account(dossier))
                        .section("In a shell", wording::hints(subject))
                        .section("Task", sheet.prose(&dossier.status.intent))
                        .then(report::faults(overview.iter().flatten().next().map_or(&[], |it| &it.faults))),
                ),
                Tab::Recipe => dossier.route.iter().for_each(|station| pane.add_station(station, dossier)),
                Tab::Cards if dossier.cards.is_empty() => pane.say("It has no cards."),
                Tab::Cards => pane.add(cards(dossier)),
                Tab::Findings if dossier.open_findings.is_empty() && dossier.status.findings.is_empty() => {
                    pane.say("No finding is open.");
                }
                Tab::Findings => pane.add(findings(dossier)),
                Tab::Diff => pane.add_change(dossier),
                Tab::Screen => pane.add_screen(console),
            },
        }
        pane
    }

    /// The first line in sight.
    pub fn top(&self, scroll: Option<usize>) -> usize {
        scroll.unwrap_or((self.focus + 2).saturating_sub(self.height)).min(self.lines.len().saturating_sub(self.height))
    }

    /// `None` where that is back at the focus, which is then followed again.
    pub fn scrolled(&self, scroll: Option<usize>, lines: isize) -> Option<usize> {
        Some(self.top(Some(self.top(scroll).saturating_add_signed(lines)))).filter(|top| *top != self.top(None))
    }

    fn say(&mut self, text: &str) {
        self.add(Sheet::default().text(Tone::Dim, text));
    }

    fn add(&mut self, sheet: Sheet) {
        sheet.lines(self.width).into_iter().for_each(|line| self.push(styled(line), 0));
    }

    /// What does not fit goes on in the next lines, from the column `indent`: no text is out of sight.
    fn push(&mut self, line: Line<'static>, indent: usize) {
        // Some scripts are drawn wider than they measure as a whole.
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

    fn add_station(&mut self, station: &Station, dossier: &Dossier) {
        let (tone, mark) = match station.passage {
            Passage::Current => (Tone::of_state(dossier.status.state), "▶"),
            Passage::Passed => (Tone::Plain, "✓"),
            Passage::Unvisited => (Tone::Dim, "·"),
        };
        let name_width = dossier.route.iter().map(|it| it.name.0.len()).max().unwrap_or(0) + 4;
        let name = format!("{}{}", if station.is_main { "" } else { "↳ " }, station.name);
        let time = if station.seconds > 0.0 { duration(station.seconds) } else { String::new() };
        let cost = if station.cost.0 > 0.0 { station.cost.to_string() } else { String::new() };
        let remarks = [
            (station.passage == Passage::Current).then(|| (tone, format!("  {}", dossier.status.state))),
            wording::bounces(station, &dossier.status).map(|bounces| (Tone::Warning, format!("  {bounces}"))),
        ];
        let line = [
            (tone, format!("{mark} {name:name_width$}")),
            (Tone::Dim, format!("{:<11}{time:>7}{cost:>9}", station.phase)),
        ];
        self.focus = if station.passage == Passage::Current { self.lines.len() } else { self.focus };
        self.push(styled(line.into_iter().chain(remarks.into_iter().flatten())), 2);
    }

    fn add_change(&mut self, dossier: &Dossier) {
        let Some(change) = dossier.change.as_ref().filter(|change| !change.files.is_empty()) else {
            return self.say(dossier.faults.last().map_or("Nothing is committed yet.", String::as_str));
        };
        let tree = sys::text::abbreviate(change.tree.as_str());
        self.say(&format!("{}, tree {tree}", wording::size_of(change)));
        self.add(wording::limit_of(change, &dossier.status.task));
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

    fn add_screen(&mut self, console: &Console) {
        let Some(screen) = console.screen() else { return self.say("No agent is at work.") };
        if screen.text.trim().is_empty() {
            return self.say("The agent is at work, and has printed nothing.");
        }
        screen.text.trim_end().lines().for_each(|line| self.push(span(Tone::Plain, line.trim_end()).into(), 0));
        self.focus = self.lines.len();
    }
}

fn petition(dossier: &Dossier) -> Sheet {
    dossier
        .petition
        .iter()
        .fold(Sheet::default(), |sheet, it| sheet.heading(format_args!("The {}", it.name)).prose(&it.text))
}

fn cards(dossier: &Dossier) -> Sheet {
    dossier.cards.iter().fold(Sheet::default(), |sheet, card| {
        let (tone, state) = wording::card_state(card);
        let needs: Vec<String> = card.needs.iter().map(u32::to_string).collect();
        let after =
            if needs.is_empty() { String::new() } else { format!(" (after {})", sys::text::list_first_few(needs)) };
        let findings = card.findings.iter().map(|finding| format!("\n{}", wording::abridged(finding)));
        let text = format!("{}{after}{}", one_line(&card.title), findings.collect::<String>());
        sheet.facts(tone, format_args!("{:>2} {state}", card.number), [text])
    })
}

/// Those of the ledgers, and what else has stopped the run.
fn findings(dossier: &Dossier) -> Sheet {
    let is_listed = |text: &&String| dossier.open_findings.iter().any(|open| open.finding.to_string() == **text);
    let others = dossier.status.findings.iter().filter(|text| !is_listed(text));
    wording::open_findings(
        Sheet::default().facts(Tone::Warning, wording::label_of_findings(dossier), others),
        &dossier.open_findings,
    )
}

pub(super) fn styled(line: impl IntoIterator<Item = (Tone, String)>) -> Line<'static> {
    line.into_iter().map(|(tone, text)| span(tone, &text)).collect()
}

/// Every text reaches the screen through this.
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
