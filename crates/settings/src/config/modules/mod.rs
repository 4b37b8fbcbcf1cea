//! The struct of each settings module. To add a setting, add a field, as `settings_struct!` describes.

pub(super) mod agents;
pub(super) mod contracts;
pub(super) mod gates;
pub(super) mod hub;
pub(super) mod records;
pub(super) mod spending;
