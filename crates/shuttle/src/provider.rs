//! What a `command` agent keeps in its sandbox. It may be a client of any model provider, or wrap one of lyx's own two.

use confine::ProviderAccess;
use sys::Machine;

use crate::Client;

const VARIABLES: &str = "AI_GATEWAY_ AIDER_ AMP_ AZURE_OPENAI_ AZURE_API_ CEREBRAS_ COHERE_ CURSOR_ DASHSCOPE_ DEEPINFRA_ DEEPSEEK_ \
                         FIREWORKS_ GEMINI_ GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY GROQ_ LITELLM_ LLM_ MISTRAL_ \
                         MOONSHOT_ OLLAMA_ OPENCODE_ OPENROUTER_ PERPLEXITY_ QWEN_ TOGETHER_ TOGETHERAI_ XAI_ ZAI_";
const HOSTS: &str = "api.cerebras.ai api.cohere.com api.deepinfra.com api.deepseek.com api.fireworks.ai api.groq.com \
                     api.mistral.ai api.moonshot.ai api.perplexity.ai api.together.xyz api.x.ai api.z.ai \
                     dashscope*.aliyuncs.com generativelanguage.googleapis.com openrouter.ai";

pub(crate) fn of_a_command(machine: &Machine) -> ProviderAccess {
    let others = ProviderAccess { variables: words(VARIABLES), hosts: words(HOSTS), ..ProviderAccess::default() };
    others.merged_with(Client::Claude.provider(machine)).merged_with(Client::Codex.provider(machine))
}

pub(crate) fn words(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}
