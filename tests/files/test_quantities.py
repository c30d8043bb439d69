import random
from decimal import Decimal
from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import GPU, pod
from webhook.cluster.api import ApiError
from webhook.kube.quantity import ONE, QuantityError, format_exact, format_short, parse_quantity

# No large exponent may go here: the API server would spend minutes working it out.
WRITTEN = [
    *["0", "1", "+1", "-1", "-0", "01", "1.", ".5", "1.0", "1000m", "500m", "999.5m", "0.9999", "1.0001", "1n", "1u"],
    *["1k", "1K", "1ki", "1Ki", "1.5Gi", "0.1Ki", "1GB", "1Gib", "1g", "1 Gi", "1E", "1Ei", "8Ei", "100Ei", "1mi"],
    *["1e3", "1E3", "1e+3", "1e-3", "1e-12", "1.5e0", "1e", "1e1.5", "1e3m", "1e03", "e3", "1ee3", "1Mi1", "1e-"],
    *["", " ", " 1", "1 ", "1\t", "1\n", "1\u00a0", ".", "+", "-", "m", "Gi", "+.", ".m", "1.2.3", "--1", "1,5", "one"],
    *["1_0", "0x1", "٣", "1µ", "null", "9223372036854775807", "0." + "0" * 30 + "1", "Pi", "Ei", "E", "e-12", ".e-12"],
    *[1, 0.5, 1.0, 1e-7, 1e15, None, True, [], {}],
]


def ours(value):
    try:
        amount = parse_quantity(value)
    except QuantityError:
        return None
    return amount if amount >= 0 else None


def exact(canonical):
    """Reads the API server's own spelling without the parser under test."""
    number = canonical.rstrip("mkKMGTPEi")
    suffix = canonical[len(number) :]
    base, powers = (1024, "  KMGTPE") if suffix.endswith("i") else (1000, "m kMGTPE")
    return Fraction(Decimal(number)) * Fraction(base) ** (powers.index(suffix[0]) - 1 if suffix else 0) * ONE


@pytest.fixture(scope="module")
def stored(module_plane):
    def stored(resource, value):
        try:
            created = module_plane.create_pod(pod(limits={resource: value}), dry_run=True)
        except ApiError as error:
            assert "quantit" in str(error) or "Invalid value" in str(error)
            return None
        return exact(created["spec"]["containers"][0]["resources"]["limits"][resource])

    return stored


def test_the_api_server_takes_and_rounds_the_same_quantities(stored):
    pick = random.Random(1).choice
    suffixes = ["", "n", "u", "m", "k", "M", "G", "Ki", "Mi", "Ti", "e2", "E-4", "K", "b"]
    made = [pick(["", "0", "7", "123"]) + pick(["", ".", ".5", ".0004", ".9999"]) + pick(suffixes) for _ in range(100)]
    answers = [(value, ours(value), stored("cpu", value)) for value in [*WRITTEN, *made]]
    assert [answer for answer in answers if answer[1] != answer[2]] == []


@pytest.mark.parametrize("value", ["1", "1.0", "1000m", "0.9999", "1.0001", "0.5", "500m", "1n", "1Ki", "0", 0.5])
def test_the_api_server_calls_the_same_gpu_counts_whole(value, stored):
    assert (parse_quantity(value) % ONE == 0) == (stored(GPU, value) is not None)


@pytest.mark.parametrize("value", ["1e999999999", "1e19", "9" * 300, "1e" + "9" * 200, float("inf"), 10**30])
def test_a_huge_number_is_refused(value):
    with pytest.raises(QuantityError):
        parse_quantity(value)


def test_a_tiny_number_rounds_up_and_zero_stays_zero():
    assert [parse_quantity(value) for value in ("1e-999999999", "0e999999999")] == [1, 0]


@given(st.text("0123456789+-.eEimnukKMG ", max_size=14) | st.text() | st.floats() | st.integers())
def test_anything_is_an_amount_or_a_refusal(value):
    try:
        amount = parse_quantity(value)
    except QuantityError as error:
        assert str(error).startswith("is ")
    else:
        assert parse_quantity(format_exact(amount)) == amount


@given(st.decimals(0, 10**6, places=6), st.sampled_from([("", 1), ("m", Fraction(1, 1000)), ("Gi", 2**30)]))
def test_amounts_are_exact_and_their_short_form_is_never_more(number, unit):
    amount = parse_quantity(f"{number:f}{unit[0]}")
    assert amount == ceil(Fraction(number) * unit[1] * ONE)
    assert amount * 0.99 <= parse_quantity(format_short(amount)) <= amount
