"""JSON is taken apart by its brackets, wherever its chunks end and whatever its strings hold."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.files.json_nesting import KEPT_LEVELS, load_any_depth, load_top, split_below

TEXTS = st.text('"\\[]{},:aé', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers(0, 9) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
)


def below(value, levels):
    if not isinstance(value, list | dict):
        return []
    if not levels:
        return [value]
    return [
        found for item in (value.values() if isinstance(value, dict) else value) for found in below(item, levels - 1)
    ]


@settings(max_examples=300)
@given(VALUES, st.integers(0, 3), st.integers(1, 9))
def test_the_pieces_are_the_values_at_that_depth_and_nothing_is_lost(value, levels, size):
    text = json.dumps(value, ensure_ascii=False).encode()

    pieces = list(split_below((text[start : start + size] for start in range(0, len(text), size)), levels))

    assert b"".join(piece.text for piece in pieces) == text
    assert [json.loads(piece.text) for piece in pieces if piece.is_deep] == below(value, levels)


def test_what_lies_below_the_top_is_null():
    assert load_top(b'{"a": {"b": [1], "c": "[{"}, "d": [{}, 2]}', 2) == {"a": {"b": None, "c": "[{"}, "d": [None, 2]}


def test_json_that_is_too_deep_for_the_parser_keeps_its_top():
    found = load_any_depth(b'{"deep": %b, "after": 1}' % (b"[" * 9000 + b"]" * 9000))

    assert (str(found).count("["), found["after"]) == (KEPT_LEVELS - 1, 1)
