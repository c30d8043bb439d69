import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.gpus.base import MEMORY_OF_ONE_CARD
from webhook.gpus.request import read_gpu_request
from webhook.gpus.resources import GpuResources
from webhook.gpus.sharing import REQUEST_ANNOTATIONS
from webhook.kube.quantity import ONE

RESOURCES = GpuResources()
HALVES = ["0.5", "+0.5", ".5", "5e-1", "5E-1", "50.e-2", "0.05e+1", "5_0e-0_2", "0x1p-1", "0X.8P0", "0x_8p-4"]
OUT_OF_RANGE = ["1", "+8", "NaN", "1e999", "0x1p9999", "1e-999"]
NO_FRACTIONS = [
    "",
    "0",
    "0.0",
    "+0e5",
    "-0.5",
    "half",
    " 0.5",
    "0.5\n",
    "0,5",
    "5e",
    "_5",
    "5__0",
    "0x8",
    "+nan",
    "inf",
]


def read(**annotations):
    return read_gpu_request([], {}, {}, {key.replace("_", "-"): value for key, value in annotations.items()}, RESOURCES)


def test_a_fraction_is_read_as_go_reads_a_float():
    assert {written: read(gpu_fraction=written).share for written in HALVES} == dict.fromkeys(HALVES, 0.5)


def test_a_fraction_out_of_range_counts_as_a_whole_card():
    assert {read(gpu_fraction=written).share for written in OUT_OF_RANGE} == {1}


def test_what_is_no_positive_number_makes_no_gpu_pod():
    assert [written for written in NO_FRACTIONS if read(gpu_fraction=written)] == []


@pytest.mark.parametrize("written", ["8", "+8", "008", "+" + "0" * 5000 + "8"], ids=lambda written: written[:4])
def test_memory_and_devices_are_read_as_go_reads_an_integer(written):
    request = read(gpu_memory=written, gpu_fraction_num_devices=written)

    assert (request.need[MEMORY_OF_ONE_CARD], request.cards) == (8 * ONE, 8)


def test_memory_that_kai_does_not_read_makes_no_gpu_pod():
    assert [written for written in ("1e3", "0x10", "1_000", "nan", "8Gi", "-8", "0") if read(gpu_memory=written)] == []


@settings(max_examples=500)
@given(st.text("015._e+-", max_size=6))
def test_the_pattern_takes_the_decimals_above_zero(written):
    """Python's grammar for a decimal float is Go's."""
    try:
        float(written)
        positive = float(written.partition("e")[0]) > 0
    except ValueError:
        positive = False
    assert bool(re.fullmatch(REQUEST_ANNOTATIONS["gpu-fraction"], written)) == positive
