//! Starting, watching and paying for agents.

mod failing_agents;
mod models_and_caps;
mod new_clients;
mod questions;
mod terminals;
mod unknown_refusals;
mod usage_limits;
mod without_a_hub;
