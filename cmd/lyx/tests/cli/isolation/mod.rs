//! Keeping agents and checks away from what is the user's.

mod held_back_files;
mod hub_place;
mod own_git_directory;
