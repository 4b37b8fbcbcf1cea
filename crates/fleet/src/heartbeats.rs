//! Support for activities that have no practical time limit, and show by heartbeats that their worker is alive.

use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_sdk::activities::ActivityContext;
use temporalio_sdk::{ActivityCancellationType, ActivityOptions};
use tokio::time::sleep;

/// Returns the options for an activity that may run for as long as it sends heartbeats. If those stop, Temporal gives
/// the activity to another worker.
pub(crate) fn long_activity_options(heartbeat_timeout_seconds: u32) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(Duration::from_hours(24 * 365))
        .heartbeat_timeout(Duration::from_secs(heartbeat_timeout_seconds.into()))
        .retry_policy(RetryPolicy::builder().maximum_interval(Duration::from_secs(10)).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .do_not_eagerly_execute(true)
        .build()
}

/// Runs `work`, and records a heartbeat of the activity every half second until it is done.
pub(crate) async fn with_heartbeats<T>(ctx: &ActivityContext, work: impl Future<Output = T>) -> T {
    let beat = async {
        loop {
            let _ = ctx.record_heartbeat(()).await;
            sleep(Duration::from_millis(500)).await;
        }
    };
    tokio::select! { done = work => done, never = beat => never }
}
