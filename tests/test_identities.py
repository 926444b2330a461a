import pytest

from promptab.model.identities import is_refinement


@pytest.mark.parametrize(
    ("earlier", "now", "expected"),
    [
        ("", "", True),
        ("", '{"size": 1}', True),
        ('{"size": 1}', '{"digest": "a", "size": 1}', True),
        ('{"sampling": {"top_k": 40}}', '{"sampling": {"top_k": 40}, "size": 1}', True),
        ('{"size": 1}', '{"size": 2}', False),
        ('{"digest": "a", "size": 1}', '{"size": 1}', False),
        ('{"size": 1}', "", False),
        ("3", "3", True),
        ("3", "4", False),
    ],
)
def test_an_identity_may_gain_facts_but_not_change_or_lose_one(earlier, now, expected):
    assert is_refinement(earlier, now) is expected
