"""Improving a prompt with few-shot turns, chosen from the working cases."""

from promptab.tuning.improve.examples.rounds import find
from promptab.tuning.improve.method import Method

METHOD = Method(find)
