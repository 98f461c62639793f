import jsonschema
import pytest
import yaml

from gpuprov.site.schema import site_schema
from tests.conftest import CHECKOUT


def _with_text_keys(data):
    if isinstance(data, dict):
        return {str(key): _with_text_keys(value) for key, value in data.items()}
    return data


@pytest.mark.parametrize(
    "path", sorted(CHECKOUT.glob("inventories/*/site.yaml")), ids=lambda p: p.parent.name
)
def test_the_shipped_sites_fit_the_schema_and_a_mistyped_key_does_not(path):
    site = _with_text_keys(yaml.safe_load(path.read_text()))
    jsonschema.validate(site, site_schema())
    next(iter(site["compute"].values()))["gpus"] = {}
    with pytest.raises(jsonschema.ValidationError, match="gpus"):
        jsonschema.validate(site, site_schema())
