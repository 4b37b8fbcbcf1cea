//! The Approval row: a person's word, and the mending of what they reject.

use burler::Feedback;
use evidence::Claim;
use formats::Finding;
use gateway::{Gateway, Journal};
use shed::{Flow, Halt, Outcome, Row, Stop};
use shuttle::Document;

use super::Rows;
use crate::approval::{rejection, subject_at};
use crate::recipe::{Petition, Work};

const FAILED_CHECK: &str = "check-fails";

impl Rows {
    pub(super) fn petition(&self, petition: &Petition, row: &Row<Work>, gateway: &mut Gateway) -> Flow<Outcome> {
        if let Some(objection) = gateway.record.journal.objection.take() {
            if row.on_stuck.is_some() || petition.subject.is_some() {
                return Ok(Outcome::Stuck(Stop::because("it was rejected").with([objection])));
            }
            Feedback::add(&mut gateway.record, vec![rejection(objection)])?;
        }
        let response = if petition.subject.is_none() { self.mend_rejection(gateway)? } else { None };
        let subject = subject_at(&row.name, &gateway.record.journal, &gateway.terms.intent);
        let is_given = Claim::approval_of(&subject).is_proven(&gateway.record.store)?;
        let approved = if petition.subject.is_some() { &subject } else { &gateway.record.journal.revision };
        let lapse = match self.account(gateway).approval_of(approved)? {
            Ok(_) if is_given => return Ok(Outcome::Done),
            found => found.err().flatten(),
        };

        let path =
            |name: &String| name.parse().map_or(Journal::artifact_path(name), |it: Document| it.path().to_owned());
        let file = petition.subject.as_ref().map(|name| self.pair.weft.join(path(name)).display().to_string());
        let stop =
            Stop::because(format!("the {} waits for your approval", petition.subject.as_deref().unwrap_or("change")))
                .with(petition.message.clone().into_iter().chain(lapse).chain(response))
                .hint(format!("read it: {}", file.unwrap_or_else(|| gateway.command("loom diff"))))
                .hint(gateway.command("loom approve"))
                .hint(format!("or: {}", gateway.command("loom reject \"WHY\"")));
        Err(Halt::Waiting(Stop { awaits_approval: true, ..stop }))
    }

    /// Has a rejection mended, and the result checked and reviewed before the person is asked again. Gives what the
    /// mender has said.
    fn mend_rejection(&self, gateway: &mut Gateway) -> Flow<Option<String>> {
        loop {
            Feedback::answer(gateway)?;
            let feedback = Feedback::of(&gateway.record)?;
            let Some(response) = feedback.response() else { return Ok(None) };
            self.review(gateway)?;
            let commands =
                Vec::from_iter(gateway.terms.verify.clone().into_iter().chain(self.account(gateway).gate_commands()));
            let Some(failure) = commands.iter().find_map(|command| gateway.check(command).transpose()).transpose()?
            else {
                return Ok(Some(format!("the agent has answered: {response}")));
            };
            if feedback.streak(FAILED_CHECK, gateway.record.journal.epoch) >= self.task.rules.mends as usize {
                return Err(Halt::Blocked(
                    Stop::spent("the mended change fails a check, and no round is left").with([failure]),
                ));
            }
            Feedback::add(&mut gateway.record, vec![Finding { key: FAILED_CHECK.to_owned(), ..rejection(failure) }])?;
        }
    }
}
