//! The file in which a model proposes a recipe for a task. `specs/route.md` describes it.

use crate::FileFaults;
use crate::markdown::MarkdownPage;

/// A model's proposal of the recipe that a task should run, with its confidence and its reasons. lyx asks for one under
/// `--recipe auto`.
#[derive(Debug, Clone, PartialEq)]
pub struct RecipeProposal {
    /// The name of the proposed recipe, which may not exist.
    pub recipe: String,
    /// How sure the model is, from 0 to 1.
    pub confidence: f64,
    pub reasoning: String,
}

impl RecipeProposal {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, FileFaults> {
        let page = MarkdownPage::split(file, &crate::text_of(file, bytes)?)?;
        let yaml = page.required_yaml(file, "recipe: loom")?;
        let fields = yaml.root().open_fields(&["recipe", "confidence"]);
        let recipe = fields.require("recipe", "loom").and_then(|value| Some(value.text()?.trim().to_owned()));
        let confidence = fields.require("confidence", "0.9").and_then(|value| value.fraction());
        let reasoning = page.body.trim().to_owned();
        yaml.faults().into_result(recipe.zip(confidence).map(|(recipe, confidence)| Self {
            recipe,
            confidence,
            reasoning,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_confidence_lies_between_nought_and_one() {
        let parse = |confidence: &str| {
            RecipeProposal::parse(
                "r.md",
                format!("\u{feff}\r\n---\r\nRecipe: quick\r\nconfidence: {confidence}\r\n---\r\n").as_bytes(),
            )
        };
        assert_eq!(parse(".9").unwrap().confidence, 0.9);
        for wrong in ["90", "NaN", "-1", "high"] {
            assert_eq!(
                parse(wrong).unwrap_err().lines(),
                ["r.md:4: `confidence` must be a number from 0 to 1, such as 0.8"]
            );
        }
    }
}
