import pytest

from simlib.campaign import DESIGNS


@pytest.fixture(params=list(DESIGNS))
def any_design(request):
    """Makes each registered design, from those of the given settings that it knows."""
    fields = DESIGNS[request.param].model_fields
    required = {key: field.examples[0] for key, field in fields.items() if field.is_required()}

    def design(**settings):
        known = {key: value for key, value in settings.items() if key in fields}
        return DESIGNS[request.param].parse(required | known)

    return design
