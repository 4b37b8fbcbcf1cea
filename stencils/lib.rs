//! The prompts that lyx ships. (A stencil is a prompt with blanks.) A hub gets a copy of each to edit.

pub struct Stencil {
    pub name: &'static str,
    /// The role whose prompt this is or feeds; `shared` for a part that several include.
    pub role: &'static str,
    pub text: &'static str,
}

macro_rules! shipped {
    ($($name:literal: $role:literal,)*) => {
        &[$(Stencil { name: $name, role: $role, text: include_str!(concat!($name, ".md")) }),*]
    };
}

pub const SHIPPED: &[Stencil] = shipped! {
    "discuss": "discuss",
    "plan": "plan",
    "judge": "judge",
    "round": "round",
    "implement": "implement",
    "write": "write",
    "recover": "recover",
    "resolve": "resolve",
    "master": "master",
    "route": "route",
    "solo": "solo",
    "conflicts": "solo",
    "agent": "agent",
    "investigate": "agent",
    "fact-check": "agent",
    "rubric-discussion": "rubric",
    "rubric-plan": "rubric",
    "rubric-code": "rubric",
    "rubric-security": "rubric",
    "conventions": "shared",
    "format-discussion": "shared",
    "format-plan": "shared",
    "format-report": "shared",
    "format-verdict": "shared",
    "audit": "judge",
    "records": "shared",
    "contracts": "shared",
    "small-cards": "shared",
    "step": "shared",
};
