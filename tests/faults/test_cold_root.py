"""The steps that only a first deploy has. Each case takes away what such a deploy would lack."""

import pytest

from gpuprov.lab.folder import remove
from tests.faults import faults
from tests.faults.cluster import differences, sizes
from tests.faults.steps import Step

pytestmark = pytest.mark.slow

PYTHON_PACKAGE = "cache/unpacked/*/conda/*/*/*/linux-64/python-3.11*"


@pytest.mark.parametrize(
    ("part", "sign", "fault"),
    [
        ("tools/linux-64-*", "lib/libz.so.1", faults.fill_the_disk),
        (PYTHON_PACKAGE, "bin", faults.fill_the_disk),
        ("conda", "lib/libz.so.1", faults.fill_the_disk),
        ("tools/linux-64-*", "lib/libz.so.1", faults.reboot_the_login_node),
        (PYTHON_PACKAGE, "bin", faults.reboot_the_login_node),
        ("conda", "lib/libz.so.1", faults.kill_the_controller),
    ],
    ids=lambda value: getattr(value, "__name__", str(value).partition("/")[0]),
)
def test_a_half_made_part_is_made_again(cluster, part, sign, fault):
    folder = next(cluster.root.glob(part))
    programs = {path: size for path, size in sizes(folder).items() if ".so" in path}
    remove(folder)
    step = Step("head", f"{part} is half made")
    draft = folder.with_name(f".draft.{folder.name}") if part.startswith("tools") else folder
    assert faults.interrupt(cluster, step, fault, {step: draft / sign}) != "missed"
    assert not differences(sizes(folder), programs)
    cluster.host("gpu1").check_output("/shared/gpuprov/conda/bin/conda --version")
