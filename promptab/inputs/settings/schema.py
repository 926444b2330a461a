"""Every setting, with its default. The reference and the editors' schema are made from this."""

import os
import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, PrivateAttr, SecretStr, field_validator, model_validator

from promptab.inputs.settings.addresses import is_secure_within, is_web_address
from promptab.inputs.settings.match import MatchRule
from promptab.inputs.settings.providers import PROVIDERS, ProviderInfo
from promptab.inputs.settings.sections import Count, Number, Positive, Rate, Section, Stops, Texts
from promptab.text import squash, suggestion

_OWN_KEYS = {"messages", "model", "tools", "stream", "n"}
_HEADER_NAME = re.compile(r"(?!(?i:host|content-length|transfer-encoding)$)[A-Za-z0-9_.-]+")
_NUMBER = re.compile(r"-?\d*[.,]?\d+%?")
_MODEL_NAME = re.compile(r"[\w.:-]{1,60}")


class ExperimentSettings(Section):
    use_mock_client: bool = Field(False, description="Ask the mock, as `--mock` does.")
    dataset_path: str | None = Field(None, description="The file of cases.")
    prompt_directory: str = Field("prompts", description="The folder of prompts.")
    prompt_files: Texts | None = Field(
        None, description="The prompts to run. Left out: every prompt file in the folder."
    )
    repeats: Count = Field(1, le=100, description="Calls per variant and case.")
    columns: dict[str, str] = Field({}, description="Our column names, mapped to the file's.")
    exclude_cases: Texts = Field((), description="Ids of cases to leave out. Always reported.")
    skip_empty_messages: bool = Field(
        False, description="Leave out cases with no message. Always reported."
    )
    holdout: float | str | None = Field(
        None, description="Cases that only `confirm` sees: a share such as 0.3, or a file."
    )
    holdout_tries: Count = Field(20, le=1000, description="How often `confirm` may be asked.")
    holdout_unanswered: Count | None = Field(
        None, description="How many held-out cases the server may always reject."
    )
    race_seed: int = Field(0, description="Decides the order of cases under `--race`.")
    max_rewrite_length: Count | None = Field(
        None,
        description="The most characters in a message that `improve --by rewrite` proposes. "
        "Left out: twice the parent's, and at least 2,000.",
    )
    state_directory: str = Field(".promptab", description="Where the cache and the runs are kept.")

    @field_validator("holdout", mode="before")
    @classmethod
    def _share_or_file(cls, given: object) -> object:
        # A variable gives a share as text.
        if isinstance(given, str) and _NUMBER.fullmatch(given.strip()):
            given = float(given.replace("%", "e-2").replace(",", "."))
        is_share = isinstance(given, float) and 0 < given < 1
        if not (is_share or given is None or (isinstance(given, str) and given.strip())):
            raise ValueError("should be a share between 0 and 1 (write 30% as 0.3), or a file")
        return given

    @property
    def message_column(self) -> str | None:
        """The name that the cases' file gives to UserMessage."""
        return next((v for key, v in self.columns.items() if squash(key) == "usermessage"), None)


class ContractSettings(Section):
    format: Literal["json", "text"] = Field("json", description="`text` for a bare label or prose.")
    schema_file: str | None = Field(
        None, alias="Schema", description="A JSON Schema file. Left out: the triage contract."
    )
    text_field: str | None = Field(None, description="The field in which keywords are sought.")
    match: dict[str, MatchRule] = Field({}, description="How to compare, by field or dotted path.")
    tools: str | None = Field(None, description="A JSON or YAML file of tools for the model.")
    rubrics: Texts = Field((), description="Rubric files.")
    checks: Texts = Field((), description="Your own checks, each as `file.py:function`.")


class Sampling(Section):
    """What decides an answer besides the messages. A prompt's front matter can override it."""

    model_id: str | None = Field(None, description="Left out: the one model that is served.")
    temperature: Number | None = Field(0.0, description="`null` sends none.")
    top_p: Rate | None = Field(None, description="Sent as `top_p`.")
    seed: int | None = Field(None, description="Sent as `seed`.")
    max_tokens: Count | None = Field(None, description="The most tokens in one answer.")
    reasoning_effort: str | None = Field(
        None, description="Refused where it would not reach the model."
    )
    response_format: Literal["none", "json_object", "json_schema"] = Field(
        "none", description="Ask the server to hold answers to JSON, or to the contract."
    )
    stop: Stops | None = Field(None, description="Texts that end an answer. Sent as `stop`.")
    extra_body: dict[str, Any] | None = Field(
        None, description="More keys for the request's body, such as `top_k`."
    )

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request_alone(cls, body: dict[str, Any] | None) -> dict[str, Any] | None:
        for key in _OWN_KEYS & set(body or ()):
            raise ValueError(f"cannot hold {key}, which promptab sets or relies on. Remove it")
        return body or None


class Price(Section):
    input: Number = Field(description="Per million prompt tokens.")
    output: Number = Field(description="Per million answer tokens.")


class Llm(Sampling):
    provider: str = Field("lmstudio", description=f"One of {', '.join(PROVIDERS)}.")
    base_url: str | None = Field(None, description="Left out: the provider's own address.")
    api_key: SecretStr | None = Field(None, description="Left out: the provider's key variable.")
    headers: dict[str, SecretStr] = Field(
        {}, description="More HTTP headers. Secret, like the key."
    )
    function: str | None = Field(
        None, description="Your own function in place of a server, as `file.py:function`."
    )
    version: str | None = Field(
        None, description="Of what is behind `Function`. Without it, no answer is reused."
    )
    served_as: str | None = Field(
        None, description="The model that answers to `ModelId`, where the names differ."
    )
    timeout_seconds: Positive = Field(100, description="The longest wait for one answer.")
    outage_seconds: Number = Field(60, description="How long a failing server is waited for.")
    max_concurrency: Count = Field(256, le=1000, description="A ceiling on calls in flight.")
    prices: dict[str, Price] = Field({}, description="`Input` and `Output` prices by model id.")

    # False where the provider's key variable may be meant for another server.
    _reads_key_variable: bool = PrivateAttr(True)

    @field_validator("headers")
    @classmethod
    def _valid_headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, secret in headers.items():
            value = secret.get_secret_value()
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ValueError('should be names and plain values, like {"X-Team": "search"}')
        return headers

    @field_validator("provider")
    @classmethod
    def _known_provider(cls, name: str) -> str:
        if squash(name) not in PROVIDERS:
            others = "For any other OpenAI-compatible server, write compatible"
            raise ValueError(f"unknown provider. {suggestion(name, PROVIDERS)} {others}")
        return squash(name)

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if not url:
            return None
        # First, since a parser's own error may quote a password.
        if set(url) & set("@?#"):
            raise ValueError("should hold no user, password or query. Put the key in ApiKey")
        if not is_web_address(url):
            raise ValueError("should be an address like http://127.0.0.1:1234/v1")
        return url.rstrip("/").removesuffix("/chat/completions")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.function and self.base_url:
            raise ValueError("names both a Function and a BaseUrl. Keep one")
        if not (self.key.isascii() and self.key.isprintable()):
            raise ValueError("the API key holds a character that no key has. Copy it again")
        return self

    @property
    def server(self) -> ProviderInfo:
        return PROVIDERS[self.provider]

    @property
    def address(self) -> str:
        url = self.base_url or self.server.base_url or ""
        return url if urlsplit(url).path or not url else url + self.server.path

    @property
    def key(self) -> str:
        if self.api_key:
            return self.api_key.get_secret_value().strip()
        domain = self.server.key_domain
        if not (is_secure_within(self.address, domain) if domain else self._reads_key_variable):
            return ""
        return os.environ.get(self.server.key_variable or "", "").strip()

    @property
    def sampling(self) -> Sampling:
        return Sampling(**{name: getattr(self, name) for name in Sampling.model_fields})

    def price_of(self, model: str) -> Price | None:
        """Any separator stands for any other, since a variable's name can hold no dot or slash."""
        alike = [price for name, price in self.prices.items() if _words(name) == _words(model)]
        return self.prices.get(model) or (alike[0] if len(alike) == 1 else None)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


class Gate(Section):
    min_pass_rate: Rate = Field(0.8, description="The floor for the winner. Equal passes.")
    margin: Rate | None = Field(
        None, gt=0, lt=1, description="The loss of pass rate that still counts as no worse."
    )
    min_structured_output_rate: Rate = Field(0, description="A floor on valid answers.")
    min_keyword_coverage: Rate = Field(0, description="A floor on keyword coverage.")
    min_safety_pass_rate: Rate = Field(0, description="A floor on safe cases.")
    min_field_accuracy: dict[str, Rate] = Field({}, description="Floors by field.")
    min_rubric_score: dict[str, Rate] = Field({}, description="Floors by rubric or check.")
    min_tag_pass_rate: dict[str, Rate] = Field({}, description="Floors by tag.")
    max_latency_ms: Number | None = Field(
        None, description="A ceiling on average latency, queueing aside."
    )


class Budget(Section):
    max_calls: Count | None = Field(None, description="Stop a run after this many answers.")
    max_tokens: Count | None = Field(None, description="Stop a run after this many tokens.")
    max_cost: Number | None = Field(None, description="Stop a run at this cost. Needs `Prices`.")


class PrefectSettings(Section):
    api_url: str | None = Field(None, description="A Prefect server of your own.")
    max_mapped_calls: Count = Field(
        1000, description="Up to this many calls get a task each; more are batched."
    )
    notification_block: str | None = Field(
        None, description="Told of failed nightly and commit runs, as `slack-webhook/alerts`."
    )


class Settings(Section):
    editor_schema: str | None = Field(None, alias="$schema")
    experiment: ExperimentSettings = Field(default_factory=ExperimentSettings)
    contract: ContractSettings = Field(default_factory=ContractSettings)
    llm: Llm = Field(default_factory=Llm)
    models: dict[str, Llm] = {}
    judge: Llm | None = None
    embedding: Llm | None = None
    optimizer: Llm | None = None
    gate: Gate = Field(default_factory=Gate)
    budget: Budget = Field(default_factory=Budget)
    prefect: PrefectSettings = Field(default_factory=PrefectSettings)

    @field_validator("models")
    @classmethod
    def _plain_names(cls, models: dict[str, Llm]) -> dict[str, Llm]:
        if not all(map(_MODEL_NAME.fullmatch, models)):
            raise ValueError(
                "a name may hold only letters, digits and . : _ -, up to 60. Rename it"
            )
        if len({name.casefold() for name in models}) < len(models):
            raise ValueError("two names differ only in letter case. Rename one")
        if "Llm" in models:
            raise ValueError("reports use the name Llm for the section Llm. Rename the entry")
        return models
