//! A local model's turn at a card, before the implementer's own model gets it.

use formats::answer::{self, OriginalFiles};
use formats::plan::Card;
use gateway::{Assignment, Gateway, GaveUp, RecordWriter};
use shed::Flow;
use shuttle::{BriefCard, BriefFile, Role};
use sys::text::{count, one_line, shorten, shorten_keeping_end};
use sys::{Result, fs};
use task::Small;

use crate::Webster;
use crate::batch::Hand;
use crate::progress::{Current, Progress, Stage};

/// Few enough for code.
const BYTES_PER_TOKEN: usize = 3;
/// Of the failure, and of the last answer, that the model is shown.
const TOLD_BYTES: usize = 1500;

/// The files that the model may change, and all that it is shown; or why the card is not for it.
fn files_for(small: Small, card: &Card, gateway: &Gateway) -> Result<(OriginalFiles, Vec<BriefFile>), String> {
    let top = gateway.worktree().folder();
    let changed = Vec::from_iter(card.changed_paths());
    if changed.is_empty() || changed.len() > small.files as usize || !card.only_writes() {
        return Err(format!("it does not just write up to {}", count(small.files as usize, "named file")));
    }
    let mut originals = OriginalFiles::new();
    let mut shown = Vec::<BriefFile>::new();
    for (path, _) in card.paths_and_symbols() {
        let file = top.join(path);
        let is_editable = changed.contains(&path);
        // A link could lead out of the worktree.
        let is_linked = file.ancestors().take_while(|it| *it != top).any(|it| it.is_symlink());
        let text = file
            .metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= fs::TEXT_LIMIT && !is_linked)
            .then(|| fs::read(&file).ok()?);
        // Not `sys::text::decode`: the model's edits are written back, and must keep the file's line ends and mark.
        let text = text.flatten().and_then(|bytes| String::from_utf8(bytes).ok());
        if is_editable && text.is_none() && (is_linked || fs::occupied(&file)) {
            return Err(format!("{path} is no plain text file"));
        }
        if (is_editable || text.is_some()) && shown.iter().all(|it| it.path != path) {
            let (block, lines) = text.as_deref().map(|text| (fenced(text), text.lines().count())).unwrap_or_default();
            shown.push(BriefFile { path: path.to_owned(), block, lines, is_editable });
            originals.extend(is_editable.then(|| (path.to_owned(), text)));
        }
    }
    let bytes = card.text.len() + shown.iter().map(|it| it.block.len()).sum::<usize>();
    if bytes > small.context as usize / 2 * BYTES_PER_TOKEN {
        return Err("its files do not fit the local model's context".to_owned());
    }
    Ok((originals, shown))
}

impl Webster {
    /// The local model's next step, unless the card is to go to the larger one.
    pub(crate) fn local_step(
        &self,
        hand: &Hand<'_>,
        current: &mut Current,
        progress: &mut Progress,
        gateway: &mut Gateway,
    ) -> Result<Option<Stage>> {
        let is_open = current.rung == 0 && !progress.apart.contains_key(&current.first_card);
        let (Some(small), [card]) = (self.limits.local.filter(|_| is_open), &hand.cards[..]) else { return Ok(None) };
        let has_checks = card.contracts().next().is_some() || gateway.terms().verify.is_some();
        let why = match files_for(small, card, gateway) {
            _ if current.local_tries >= small.tries => {
                let last = current.findings.first().map_or(String::new(), |it| shorten(&one_line(it), 200));
                format!("the local model has failed it. {last}")
            }
            _ if hand.is_red => "it is a regression test".to_owned(),
            _ if card.verify.is_none() && (!has_checks || self.may_be_red(hand, gateway)?) => {
                "no check would judge it".to_owned()
            }
            Err(why) => why,
            Ok(_) => {
                current.local_tries += 1;
                let (id, round) = progress.next_step(current.first_card, Role::Write);
                return Ok(Some(Stage::Work { id, role: Role::Write, round }));
            }
        };
        gateway.journal_mut().note_once(format!("card {} goes to the larger model: {why}", card.number));
        // None of the local model's edits is in the worktree, so there is nothing of them to mend.
        if current.local_tries > 0 {
            current.findings.clear();
            current.local_answer.clear();
        }
        Ok(None)
    }

    pub(crate) fn write_locally(
        &self,
        hand: &Hand<'_>,
        mut assignment: Assignment,
        current: &mut Current,
        progress: &mut Progress,
        gateway: &mut Gateway,
    ) -> Flow<Stage> {
        let view = self
            .limits
            .local
            .zip(hand.cards.first())
            .and_then(|(small, card)| Some((small, files_for(small, card, gateway).ok()?)));
        let Some((small, (originals, shown))) = view else { return Ok(Stage::Climb) };
        // A small model copies front matter into its code.
        let bare = |(text, card): (BriefCard, &&Card)| BriefCard { text: card.body.clone(), ..text };
        assignment.brief.cards = hand.texts().into_iter().zip(&hand.cards).map(bare).collect();
        assignment.brief.files = shown;
        assignment.brief.findings =
            current.findings.iter().map(|finding| shorten_keeping_end(finding, TOLD_BYTES)).collect();
        assignment.brief.response = current.local_answer.clone();
        let text = match self.ask(&assignment, gateway)? {
            Ok(answer) => answer.text(),
            Err(GaveUp(stop)) => {
                current.local_tries = small.tries;
                current.findings = [stop.findings, vec![stop.reason]].concat();
                return Ok(Stage::Climb);
            }
        };
        let tried = match answer::edits(&text, &originals, small.lines as usize) {
            Ok(files) => gateway.try_edits(&files, &hand.message(), |gateway| self.check(hand, gateway))?,
            Err(why) => Err(why),
        };
        current.findings.clear();
        current.local_answer.clear();
        match tried {
            Ok(commit) => {
                progress.put(Current { stage: Stage::Check, ..current.clone() });
                gateway.save(Progress::PATH, progress)?;
                gateway.keep_edits(commit, &format!("Keep the edits of {}", assignment.id))?;
                Ok(Stage::Check)
            }
            Err(failure) => {
                current.findings.push(failure);
                current.local_answer = Some(text).filter(|it| it.len() <= TOLD_BYTES).unwrap_or_default();
                Ok(Stage::Climb)
            }
        }
    }
}

/// With a fence longer than any inside.
fn fenced(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.replace("\r\n", "\n").trim_end_matches('\n'))
}
