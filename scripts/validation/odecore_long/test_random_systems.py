"""The suite's property tests, on more examples."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.odecore import test_properties as properties


@pytest.mark.parametrize(
    "check, others",
    [
        (properties.test_reduced_equations_agree_with_multipliers, [properties.shapes]),
        (properties.test_the_motion_does_not_depend_on_the_frame, []),
        (properties.test_christoffel_symbols_give_the_compiled_equations_on_a_principal_bundle, []),
        (properties.test_a_constant_twist_gives_the_exponential, [properties.groups]),
    ],
)
@settings(properties.quick, max_examples=10)
@given(st.data())
def test_more_examples(check, others, data):
    check.hypothesis.inner_test(*map(data.draw, (properties.seeds, *others)))
