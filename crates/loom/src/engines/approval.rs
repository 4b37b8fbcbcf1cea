//! The `Approval` engine: waits for a person's approval, and has what they reject mended.

use burler::{Feedback, rejection};
use evidence::EvidenceKey;
use formats::ReviewFinding;
use formats::yaml::Fields;
use gateway::{Gateway, Journal};
use recipe::{ApprovalSubject, Descriptor, EngineType, Key, ValueType, plain_name};
use shed::{Flow, Halt, Outcome, Stop};
use shuttle::TaskDocument;
use status::subject_at;

use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> = EngineType { name: "Approval", keys: KEYS, read };

/// A row that waits for a person's approval, and has what they reject mended.
#[derive(Debug)]
struct Approval {
    /// The name of a document or an artifact; `None` for the code.
    subject: Option<String>,
    /// What the person is told.
    message: Option<String>,
}

impl Engine for Approval {
    fn describe(&self) -> Descriptor {
        Descriptor {
            needs: Vec::from_iter(self.subject.clone()),
            approval: Some(self.subject.clone().map_or(ApprovalSubject::Code, ApprovalSubject::Text)),
            ..Descriptor::default()
        }
    }

    fn run(&self, visit: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        let row = visit.row;
        if let Some(objection) = gateway.journal_mut().take_objection() {
            if row.on_stuck.is_some() || self.subject.is_some() {
                return Ok(Outcome::Stuck(Stop::because("it was rejected").with([objection])));
            }
            Feedback::add(gateway, vec![rejection(objection)])?;
        }
        let response = if self.subject.is_none() { mend_rejection(context, gateway)? } else { None };
        let subject = subject_at(&row.name, gateway.journal(), &gateway.terms().intent);
        let is_given = EvidenceKey::approval_of(&subject).is_proven(gateway.weft())?;
        let approved = if self.subject.is_some() { subject } else { gateway.work().revision().to_string() };
        let lapse = match context.account(gateway).approval_of(&approved)? {
            Ok(_) if is_given => return Ok(Outcome::Done),
            found => found.err().flatten(),
        };

        let path =
            |name: &String| name.parse().map_or(Journal::artifact_path(name), |it: TaskDocument| it.path().to_owned());
        let file = self.subject.as_ref().map(|name| context.pair.weft.join(path(name)).display().to_string());
        let stop =
            Stop::because(format!("the {} waits for your approval", self.subject.as_deref().unwrap_or("change")))
                .with(self.message.clone().into_iter().chain(lapse).chain(response))
                .hint(format!("read it: {}", file.unwrap_or_else(|| gateway.command("loom diff"))))
                .hint(gateway.command("loom approve"))
                .hint(format!("or: {}", gateway.command("loom reject \"WHY\"")));
        Err(Halt::Waiting(Stop { awaits_approval: true, ..stop }))
    }
}

const KEYS: &[Key] = &[
    Key::optional(
        "subject",
        ValueType::Text,
        "What is to be read: code (the default), discussion, plan, or what a row writes.",
    ),
    Key::optional("message", ValueType::Text, "What the person is told."),
];
/// The key of the finding that a mended change fails a check.
const FAILED_CHECK: &str = "check-fails";

fn read(config: &Fields<'_>) -> Option<AnyEngine> {
    let subject = config.get("subject").and_then(plain_name).map(|name| name.to_lowercase());
    Some(AnyEngine::new(Approval { subject: subject.filter(|name| name != "code"), message: config.text("message") }))
}

/// Has a rejection mended, and the result checked and reviewed before the person is asked again. Gives what the
/// mender has said.
fn mend_rejection(context: &RowContext, gateway: &mut Gateway) -> Flow<Option<String>> {
    loop {
        Feedback::answer(gateway)?;
        let feedback = Feedback::of(gateway.record())?;
        let Some(response) = feedback.response() else { return Ok(None) };
        context.review(gateway)?;
        let commands =
            Vec::from_iter(gateway.terms().verify.clone().into_iter().chain(context.account(gateway).gate_commands()));
        let Some(failure) = commands.iter().find_map(|command| gateway.check(command).transpose()).transpose()? else {
            return Ok(Some(format!("the agent has answered: {response}")));
        };
        if feedback.streak(FAILED_CHECK, gateway.journal().epoch()) >= context.task.rules.mends as usize {
            return Err(Halt::Blocked(
                Stop::spent("the mended change fails a check, and no round is left").with([failure]),
            ));
        }
        Feedback::add(gateway, vec![ReviewFinding { key: FAILED_CHECK.to_owned(), ..rejection(failure) }])?;
    }
}
