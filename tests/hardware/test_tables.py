import pytest

from gpuprov.errors import InputError
from gpuprov.hardware.frameworks import published
from gpuprov.hardware.gpu import card_by_pci_id, find_card, native_cuda
from gpuprov.hardware.tables import extend_tables, table
from gpuprov.hardware.toolkits import driver_floor, find_toolkit
from gpuprov.site.tables import Tables

CLASS = "compute: {new: {nodes: gpu1}}\n"


@pytest.fixture(autouse=True)
def shipped_tables_alone():
    extend_tables({})
    yield
    extend_tables({})


def test_the_shipped_rows_have_the_shape_that_a_site_s_must():
    sections = table("gpus") | table("drivers") | table("toolkits") | table("frameworks")
    assert Tables.model_validate(sections).model_fields_set == set(Tables.model_fields)


def test_no_build_is_listed_twice_or_for_a_gpu_beyond_its_toolkit():
    rows = published("torch", "linux-64") + published("tensorflow", "linux-64")
    assert len({(row.package, row.origin, row.series, row.runtime) for row in rows}) == len(rows)
    for row in (row for row in rows if row.runtime.kind == "cuda"):
        gpus = find_toolkit(row.runtime.version).gpus
        cubins = [target for target in row.targets if target.startswith("sm_")]
        assert not any(gpus.has_dropped(gpu) or gpus.predates(gpu) for gpu in cubins), row
        assert driver_floor(row.runtime.version)


def test_a_site_s_rows_win_and_last_until_the_next_site(make_site):
    make_site(
        CLASS + "tables:\n"
        "  gpus: {Z9000: {arch: sm_140, pci: 3FFF}, T4: {arch: sm_80}}\n"
        "  branches: {700: 14.0}\n"
    )
    assert card_by_pci_id("nvidia", "3fff") == find_card("NVIDIA Z9000 SXM") is not None
    assert (find_card("T4").arch, native_cuda("700.1")) == ("sm_80", "14.0")
    make_site(CLASS)
    assert (find_card("Z9000"), find_card("T4").arch) == (None, "sm_75")


def test_a_wrong_row_is_refused_with_its_line(make_site):
    row = "{package: torch, versions: 3.0, cuda: 14.0, targets: 8.0}"
    with pytest.raises(InputError, match=r"site.yaml:7: .*targets such as"):
        make_site(f"{CLASS}tables:\n  builds:\n    - {row}\n")
