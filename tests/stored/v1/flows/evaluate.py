"""By hand. This is the flow that `promptab run` runs; nightly.py shows how to write your own."""

from promptab.orchestration.flow import evaluate

__all__ = ["evaluate"]
