use std::path::PathBuf;

use solo::Profile;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone};
use terminal::solo_target::{Target, with_bill};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Have a judge review the work and, if it blocks, a mender fix it, with no hub. The fix stays uncommitted
    Run {
        /// A YAML file that says what to review, against what, and how
        #[arg(long, value_name = "FILE")]
        profile: PathBuf,
        #[command(flatten)]
        target: Target,
    },
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let Self::Run { profile, target } = self;
        let solo = target.open(context, None)?;
        let profile = Profile::read(&context.folder.join(profile), &solo.place.checkout.join(&solo.place.subfolder))?;
        let reviewed = solo.run_review(&profile)?;

        let tone = if reviewed.verdict == "APPROVED" { Tone::Good } else { Tone::Warning };
        let mut screen = Screen::default().put(tone, reviewed.verdict).line("").items(&reviewed.findings);
        if let Some(report) = &reviewed.report {
            let heading = if reviewed.fixed { "Mended, and not judged again:" } else { "Not mended:" };
            screen = screen.put(Tone::Strong, heading).line("").line(report);
        }
        screen = with_bill(screen.items(reviewed.failure.as_deref().map(views::wording::abridged)), &reviewed.bill);
        let screen = reviewed.error().iter().fold(screen, Screen::error);
        Ok(Reply::new(&reviewed, screen)?.failing(reviewed.error()))
    }
}
