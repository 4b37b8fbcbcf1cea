from parcels.labels import check_digit, label, tracking_number
from parcels.model import Service


def test_the_check_digit_sees_swapped_digits():
    assert [check_digit("123456"), check_digit("213456")] == [5, 7]


def test_a_serial_is_padded():
    assert tracking_number(42, Service.EXPRESS) == "X0000428"


def test_a_label_has_three_lines(leeds):
    assert label(leeds, 42, Service.ECONOMY).splitlines() == ["ADA OKAFOR", "GB-LS14AP", "E0000428"]
