import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.tasks.formats.coordinates import parse_coordinates


def parse_point(longitude, latitude):
    return np.ravel(parse_coordinates(pa.array([longitude]), pa.array([latitude])))


@pytest.mark.parametrize(
    ("longitude", "latitude"),
    [
        ("-87,625", "41,875"),
        ("87.625° W", "41.875°N"),
        ("W87.625", "N 41.875"),
        ("87°37'30\"W", "41º 52.5' N"),
        ("-87 37 30", "41:52:30"),
        (87.625, 41.875),
        (272.375, 41.875),
    ],
)
def test_every_notation_gives_the_same_point(longitude, latitude):
    assert parse_point(longitude, latitude) == pytest.approx([-87.625, 41.875])


def test_guam_and_attu_stay_east_and_samoa_south():
    assert parse_point(144.8, 13.4)[0] == 144.8 and parse_point(172.9, 52.9)[0] == 172.9
    assert list(parse_point("170.7 W", "14.3 S")) == [-170.7, -14.3]


@given(st.text("0123456789 .,-°'\"NSWx") | st.text())
def test_any_text_is_a_number_or_missing(text):
    assert not np.isinf(parse_point(text, text)).any()
