//! What operators read and edit.

mod issue_reports;
mod settings;
mod status_and_doctor;
mod stencils;
mod web_view;
