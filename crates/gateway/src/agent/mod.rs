//! An agent step, from its prompt to the record of its result.
//!
//! `ask` takes it up to the agent's start, with a `brief` and perhaps a `continuation` of an earlier session. `settle`
//! goes on from the agent's end: `intake` takes back what the agent has done with git and holds back what may not enter
//! a commit, and `authorship` tells its changes from a person's, and from what a power cut has torn.

mod ask;
mod authorship;
mod brief;
mod continuation;
mod intake;
mod settle;

pub(crate) use self::settle::Witness;
