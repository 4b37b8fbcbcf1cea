//! Starting, watching and paying for agents.

mod failing_agents;
mod models_and_caps;
mod questions;
mod terminals;
mod usage_limits;
mod without_a_hub;
