import pytest

from gpuprov.compatibility.limits import torch_of
from gpuprov.errors import InputError
from gpuprov.hardware.lookup import SHIPPED
from gpuprov.hardware.tables import table
from gpuprov.hardware.toolkits import Runtime
from gpuprov.site.tables import Tables

CLASS = "compute: {new: {nodes: gpu1}}\n"


def test_the_shipped_rows_have_the_shape_that_a_site_s_must():
    sections = table("gpus") | table("drivers") | table("toolkits") | table("frameworks")
    sections |= {key: table("installs")[key] for key in ("packages", "amdgpu_releases")}
    assert Tables.model_validate(sections).model_fields_set == set(Tables.model_fields)


@pytest.mark.parametrize("platform", ["linux-64", "linux-aarch64"])
def test_no_build_is_listed_twice_or_for_a_gpu_beyond_its_toolkit(platform):
    rows = SHIPPED.published("torch", platform) + SHIPPED.published("tensorflow", platform)
    assert len({(row.package, row.origin, row.series, row.runtime) for row in rows}) == len(rows)
    for row in (row for row in rows if row.runtime.kind == "cuda"):
        gpus = SHIPPED.find_toolkit(row.runtime.version).gpus
        cubins = [target for target in row.targets if target.startswith("sm_")]
        assert not any(gpus.has_dropped(gpu) or gpus.predates(gpu) for gpu in cubins), row
        assert SHIPPED.driver_floor(row.runtime.version)


def test_no_default_is_both_generated_and_kept_by_hand():
    rows = table("pypi")["wheels"]
    generated = {f"{row['package']} {v}" for row in rows for v in row["versions"].split()}
    assert not generated & set(table("frameworks")["default_cuda"])


def test_the_newest_driver_and_toolkit_go_together():
    assert (
        SHIPPED.native_cuda(max(table("drivers")["branches"], key=int))
        == SHIPPED.toolkits[-1].version
    )


@pytest.mark.parametrize(
    ("package", "version", "platform", "runtime"),
    [
        ("torch", "2.16.0", "linux-64", Runtime("cuda", "13.2")),
        ("torch", "1.10.1", "linux-64", Runtime("cuda", "10.2")),
        ("torch", "2.10.0", "linux-aarch64", Runtime("cpu")),
        ("torch", "2.11.0", "linux-aarch64", Runtime("cuda", "13.0")),
        ("tensorflow", "2.22.0", "linux-64", Runtime("cuda", "12.5")),
        ("tensorflow", "2.22.0", "linux-aarch64", Runtime("cpu")),
        ("tensorflow", "2.3.0", "linux-64", Runtime("cuda", "10.1")),
        ("tensorflow", "2.3.0", "linux-aarch64", None),
        ("torch", "99.0", "linux-64", None),
        ("torch", "", "linux-64", None),
        ("torch", "2.16.0", "linux-ppc64le", None),
    ],
)
def test_what_a_plain_install_gives(package, version, platform, runtime):
    assert SHIPPED.default_runtime(package, version, platform) == runtime


def test_only_exact_pins_of_torch_are_given():
    assert torch_of("torchvision")["0.23.0"] == "2.8.0"
    assert torch_of("xformers")["0.0.29.post3"] == "2.6.0"
    assert "2.11.0" not in torch_of("torchaudio")
    assert torch_of("numpy") == {}


def test_a_site_s_rows_win_over_generated_ones(make_site):
    tables = make_site(
        CLASS + "tables:\n"
        "  default_cuda: {torch 2.16: 14.0}\n"
        "  builds: [{package: torch, versions: 2.16, cuda: 13.2, targets: sm_70}]\n"
    ).hardware
    assert tables.default_runtime("torch", "2.16.0", "linux-64").version == "14.0"
    assert tables.default_runtime("torch", "2.16.0", "linux-aarch64") == Runtime("cuda", "13.2")
    first = next(row for row in tables.published("torch", "linux-64") if row.series == "2.16")
    assert first.targets == ("sm_70",)


def test_a_site_s_rows_win_and_leave_the_shipped_ones_alone(make_site):
    tables = make_site(
        CLASS + "tables:\n"
        "  gpus: {Z9000: {arch: sm_140, pci: 3FFF}, T4: {arch: sm_80}}\n"
        "  branches: {700: 14.0}\n"
    ).hardware
    assert (
        tables.card_by_pci_id("nvidia", "3fff") == tables.find_card("NVIDIA Z9000 SXM") is not None
    )
    assert (tables.find_card("T4").arch, tables.native_cuda("700.1")) == ("sm_80", "14.0")
    assert (SHIPPED.find_card("Z9000"), SHIPPED.find_card("T4").arch) == (None, "sm_75")


def test_a_wrong_row_is_refused_with_its_line(make_site):
    row = "{package: torch, versions: 3.0, cuda: 14.0, targets: 8.0}"
    with pytest.raises(InputError, match=r"site.yaml:7: .*targets such as"):
        make_site(f"{CLASS}tables:\n  builds:\n    - {row}\n")
