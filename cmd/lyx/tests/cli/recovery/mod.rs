//! Going on after damage, a power cut or an upgrade.

mod damage;
mod frozen_hubs;
mod power_cut;
mod random_verbs;
