from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadstead.model.quantity import format_amount, parse_amounts, parse_thousandths
from roadstead.wire import InvalidFieldError


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("1", 1000),
        ("500m", 500),
        (".5", 500),
        ("5.", 5000),
        ("+2", 2000),
        ("-0", 0),
        ("0.1m", 1),
        ("1n", 1),
        ("1500u", 2),
        ("1k", 10**6),
        ("129e6", 129 * 10**9),
        ("1E", 10**21),
        ("1E3", 10**6),
        ("1e-3", 1),
        ("1e-999999999999", 1),
        ("1.5Gi", 1500 * 2**30),
        ("8Ei", 8000 * 2**60),
        ("9007199254740993", 9007199254740993000),
        ("1e31", 10**33),
        ("1e999999999999", 10**33),
        pytest.param("9" * 5000, 10**33, id="5000 digits"),
        pytest.param("7" + "0" * 5000 + "e-5000", 7000, id="5000 zeros"),
        (0.1, 100),
        (1e-7, 1),
        (3, 3000),
    ],
)
def test_spellings(text, thousandths):
    assert parse_thousandths(text) == thousandths


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *[
            (text, "not a quantity")
            for text in ["", ".", "1K", "1 Gi", "1GB", "Mi", "1e", "nan", "1_0", "1,5"]
        ],
        ("9" * 5000 + "x", "not a quantity"),
        ("-1", "negative"),
    ],
)
def test_refusals_name_the_place_and_the_cause(text, cause):
    with pytest.raises(InvalidFieldError, match=rf"^requests\.cpu: .{{0,70}}{cause}"):
        parse_amounts({"cpu": text}, "requests")


@given(st.integers(0, 10**9), st.integers(0, 9999), st.sampled_from(["n", "m", "", "M", "P", "Ki", "Ei"]))
def test_parsing_is_exact(whole, fraction, suffix):
    scales = {"n": Fraction(1, 10**9), "m": Fraction(1, 1000), "": 1, "M": 10**6, "P": 10**15}
    scale = (scales | {"Ki": 2**10, "Ei": 2**60})[suffix]
    number = f"{whole}.{fraction:04}"
    assert parse_thousandths(number + suffix) == ceil(Fraction(number) * scale * 1000)


@given(st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]), st.integers(0, 2**20), st.integers(0, 40))
def test_a_formatted_amount_reads_back(resource, number, shift):
    amount = number << shift
    assert parse_amounts({resource: format_amount(resource, amount)}, "") == {resource: amount}
