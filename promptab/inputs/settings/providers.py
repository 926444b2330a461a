"""The providers that the settings can name. `model/providers/` has how each one behaves."""

from typing import NamedTuple


class ProviderInfo(NamedTuple):
    base_url: str | None
    key_variable: str | None
    how_to_start: str = "Check the network"
    # The key in a vendor's variable is for that vendor's domain, not for whatever BaseUrl names.
    key_domain: str | None = None
    # For a BaseUrl that has no path.
    path: str = "/v1"


PROVIDERS = {
    "lmstudio": ProviderInfo(
        "http://127.0.0.1:1234/v1", "LM_API_TOKEN", "Start LM Studio's server (`lms server start`)"
    ),
    "ollama": ProviderInfo(
        "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY", "Start Ollama (`ollama serve`)"
    ),
    "llamacpp": ProviderInfo(
        "http://127.0.0.1:8080/v1",
        "LLAMA_API_KEY",
        "Start llama.cpp (`llama-server -m MODEL.gguf --port 8080`)",
    ),
    "vllm": ProviderInfo(
        "http://127.0.0.1:8000/v1", "VLLM_API_KEY", "Start vLLM (`vllm serve MODEL`)"
    ),
    "litellm": ProviderInfo(
        "http://127.0.0.1:4000/v1", "LITELLM_PROXY_API_KEY", "Start LiteLLM's proxy"
    ),
    "openai": ProviderInfo("https://api.openai.com/v1", "OPENAI_API_KEY", key_domain="openai.com"),
    "azure": ProviderInfo(
        None, "AZURE_OPENAI_API_KEY", key_domain="openai.azure.com", path="/openai/v1"
    ),
    "anthropic": ProviderInfo(
        "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", key_domain="anthropic.com"
    ),
    "gemini": ProviderInfo(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        key_domain="generativelanguage.googleapis.com",
    ),
    "openrouter": ProviderInfo(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", key_domain="openrouter.ai"
    ),
    "groq": ProviderInfo("https://api.groq.com/openai/v1", "GROQ_API_KEY", key_domain="groq.com"),
    "compatible": ProviderInfo(None, None, "Start the server"),
}
