//! Deciding how long to wait after a provider's refusal, and telling the hub's other tasks.

use std::time::Duration;

use sys::{Error, ErrorCode, Result, clock};

use crate::orders::KeeperOrders;
use crate::{AttemptEnding, LimitKind, UsageLimit};

const LONGEST_BACKOFF: Duration = Duration::from_secs(1800);
/// How often in a row one step may meet an unrecognised refusal while the model answers other requests.
const REFUSALS_OF_ONE_STEP: u32 = 5;

/// Puts the limit that `ending` reports on the meter, and returns the ending with the time to try again. Any other
/// ending is returned as it is.
pub(super) fn record_any_limit(ending: AttemptEnding, orders: &KeeperOrders) -> Result<AttemptEnding> {
    let job = &orders.job;
    let AttemptEnding::Limited { detail, kind, until } = ending else { return Ok(ending) };
    let unanswered = orders.meter.unrecognised_refusal(&job.spec).filter(|_| kind == LimitKind::Unrecognised);
    if kind == LimitKind::Unrecognised && unanswered.is_none() && job.unrecognised_refusals + 1 >= REFUSALS_OF_ONE_STEP
    {
        let message = format!("the provider keeps refusing this step, and answers other requests: {detail}");
        let error = Error::new(ErrorCode::Client, message).hint("mend what it reports, or give `run` another --model");
        return Ok(AttemptEnding::Unusable { error });
    }

    let now = clock::now();
    let limit = |until, refusals| UsageLimit { spec: job.spec.clone(), kind, until, refusals, detail: detail.clone() };
    let limit = match (until.filter(|until| *until > now), unanswered) {
        (Some(named), _) => limit(named, 0),
        (None, unanswered) => {
            let earlier = job.limits_met.max(unanswered.map_or(0, |limit| limit.refusals));
            let first = if kind == LimitKind::Credit { LONGEST_BACKOFF } else { orders.allowance.backoff };
            let backoff = first.saturating_mul(2u32.saturating_pow(earlier)).min(LONGEST_BACKOFF.max(first));
            limit(now.checked_add(backoff).unwrap_or(now), earlier.saturating_add(1))
        }
    };
    orders.meter.record_limit(&limit)?;
    Ok(AttemptEnding::Limited { detail, kind, until: Some(limit.until) })
}
