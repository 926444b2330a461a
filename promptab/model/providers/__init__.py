"""A file per kind of server: its identity, errors, usage and parameters.

Each is named for its row in `inputs.settings.providers.PROVIDERS`, and defines `PROVIDER`.
"""

from functools import cache
from importlib import import_module

from promptab.model.providers.base import Api, Provider

__all__ = ["Api", "Provider", "provider_named"]


@cache
def provider_named(name: str) -> Provider:
    provider: Provider = import_module(f"{__name__}.{name}").PROVIDER
    return provider
