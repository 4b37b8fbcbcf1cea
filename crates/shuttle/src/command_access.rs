//! What the agent of the `command` engine may use in its sandbox.
//!
//! The command may be a client of any model provider, or may wrap one of the clients that lyx knows.

use confine::ProviderAccess;
use sys::Machine;

use crate::client::{ClientName, words};

/// The variables of other providers and their clients. A name that ends in `_` stands for all that start with it.
const VARIABLES: &str = "AI_GATEWAY_ AIDER_ AMP_ AZURE_OPENAI_ AZURE_API_ CEREBRAS_ COHERE_ CURSOR_ DASHSCOPE_ \
                         DEEPINFRA_ DEEPSEEK_ FIREWORKS_ GEMINI_ GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY GROQ_ \
                         LITELLM_ LLM_ MISTRAL_ MOONSHOT_ OLLAMA_ OPENCODE_ OPENROUTER_ PERPLEXITY_ QWEN_ TOGETHER_ \
                         TOGETHERAI_ XAI_ ZAI_";
/// The hosts of other providers.
const HOSTS: &str = "api.cerebras.ai api.cohere.com api.deepinfra.com api.deepseek.com api.fireworks.ai api.groq.com \
                     api.mistral.ai api.moonshot.ai api.perplexity.ai api.together.xyz api.x.ai api.z.ai \
                     dashscope*.aliyuncs.com generativelanguage.googleapis.com openrouter.ai";

/// Returns what every registered client needs, with the variables and hosts of other well-known providers.
pub(crate) fn provider_access(machine: &Machine) -> ProviderAccess {
    let others = ProviderAccess { variables: words(VARIABLES), hosts: words(HOSTS), ..ProviderAccess::default() };
    ClientName::all().map(|name| name.client().provider_access(machine)).fold(others, ProviderAccess::merged_with)
}
