//! Driving a prepared task, and telling the board, the records and the user how it has ended.

use std::rc::Rc;

use loom::{Held, Observer, Reach};
use status::Status;
use sys::{Interrupt, Machine, Result};

use crate::board_outcome::follow;
use crate::notice::Notice;
use crate::record_verbs;

/// Drives a prepared task until it is done or stopped, then lets go of its lock.
pub fn drive(
    machine: &Machine,
    held: Held,
    reach: Reach,
    interrupt: &Interrupt,
    observer: Rc<dyn Observer>,
) -> Result<Status> {
    let pair = held.pair.clone();
    let is_done = Status::glance(&pair)?.is_done();
    follow(&pair);
    if is_done {
        return Status::read(&pair).inspect(|status| record_verbs::keep(&pair, status));
    }
    let on_question = {
        let machine = machine.clone();
        let pair = pair.clone();
        Rc::new(move |question: &str| Notice::of_question(&pair.slug, question).send(&machine, &pair.hub))
    };
    let status = loom::drive(machine, &held, reach, interrupt, observer, on_question)?;
    follow(&pair);
    record_verbs::keep(&pair, &status);
    // The notice's command may act on the task, so that must be free by then.
    let notice = Notice::of_stop(&pair, &status);
    drop(held);
    notice.inspect(|notice| notice.send(machine, &pair.hub));
    Ok(status)
}
