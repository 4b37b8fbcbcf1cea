//! `lyx burler`.

use std::path::PathBuf;

use solo::ReviewProfile;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};
use terminal::solo_target::{SoloFlags, with_usage_and_cost};

/// A subcommand of `lyx burler`, which has agents review and mend the work in a checkout, outside any task.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum BurlerVerb {
    /// Have a judge review the work and, if it blocks, a mender fix it, with no hub. The fix stays uncommitted
    Run {
        /// A YAML file that says what to review, against what, and how
        #[arg(long, value_name = "FILE")]
        profile: PathBuf,
        #[command(flatten)]
        target: SoloFlags,
    },
}

impl BurlerVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let Self::Run { profile, target } = self;
        let solo = target.into_solo(context, None)?;
        let profile = ReviewProfile::read(
            &context.folder.join(profile),
            &solo.folder_context.checkout.join(&solo.folder_context.subfolder),
        )?;
        let reviewed = solo.run_review(&profile)?;

        let tone = if reviewed.verdict == "APPROVED" { Tone::Good } else { Tone::Warning };
        let mut screen = ScreenText::default().put(tone, reviewed.verdict).line("").items(&reviewed.findings);
        if let Some(report) = &reviewed.report {
            let heading = if reviewed.fixed { "Mended, and not judged again:" } else { "Not mended:" };
            screen = screen.put(Tone::Strong, heading).line("").line(report);
        }
        screen = with_usage_and_cost(
            screen.items(reviewed.failure.as_deref().map(views::wording::abridged_finding)),
            &reviewed.bill,
        );
        let screen = reviewed.error().iter().fold(screen, ScreenText::error);
        Ok(CommandReply::new(&reviewed, screen)?.with_error(reviewed.error()))
    }
}
