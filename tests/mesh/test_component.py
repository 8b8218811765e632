import pytest

from fixwright.domain.errors import Refusal
from fixwright.mesh.component import load_component


def read(name, body):
    return load_component("registry").capabilities[name].read(body)


@pytest.mark.parametrize(
    ("name", "body", "said"),
    [
        ("decide_push", b'{"by": "Ada", "approved": "yes"}', "approved: .* valid boolean"),
        ("decide_push", b'{"by": "Ada", "approved": 1}', "approved: .* valid boolean"),
        ("create_viewer_token", b'{"name": "Ada", "days": "5"}', "days: .* valid integer"),
        ("create_viewer_token", b'{"name": "Ada", "days": true}', "days: .* valid integer"),
    ],
)
def test_a_value_of_another_type_is_refused_and_not_converted(name, body, said):
    with pytest.raises(Refusal, match=said):
        read(name, body)


def test_a_whole_number_is_an_integer_however_it_is_written():
    assert read("create_viewer_token", b'{"name": "Ada", "days": 5.0}').days == 5
