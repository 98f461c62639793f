import pytest

from gpuprov.node.binaries.code import Fit, GpuCode


@pytest.mark.parametrize(
    ("target", "runs_on", "not_on"),
    [
        ("sm_80", "sm_80 sm_86 sm_89", "sm_75 sm_87 sm_90 gfx90a"),
        ("sm_86", "sm_86 sm_89", "sm_80"),
        ("sm_100", "sm_100 sm_103", "sm_101 sm_120"),
        ("sm_100a", "sm_100", "sm_103"),
        ("sm_120f", "sm_120 sm_121", "sm_100"),
        ("compute_75", "sm_75 sm_87 sm_120", "sm_70"),
        ("compute_90a", "sm_90", "sm_100"),
        ("compute_103f", "sm_103 sm_107", "sm_100 sm_120"),
        ("gfx90a", "gfx90a", "gfx908 gfx942 sm_90"),
        ("gfx10-3-generic", "gfx1030 gfx1032", "gfx1010 gfx1100"),
        ("gfx9-generic", "gfx900 gfx906", "gfx908 gfx90a"),
    ],
)
def test_which_code_runs_where(target, runs_on, not_on):
    code = GpuCode.of([target])
    fit = Fit.COMPILED_AT_LOAD if target.startswith("compute") else Fit.NATIVE
    assert {code.fit(gpu) for gpu in runs_on.split()} == {fit}
    assert {code.fit(gpu) for gpu in not_on.split()} == {Fit.NONE}


def test_an_old_driver_stops_ptx_but_not_cubins():
    code = GpuCode.of(["sm_80", "compute_80"], ptx_cuda="12.10")
    assert code.fit("sm_86", "12.9") is Fit.NATIVE
    assert code.fit("sm_90", "12.9") is Fit.PTX_TOO_NEW
    assert code.fit("sm_90", "12.10") is Fit.COMPILED_AT_LOAD


def test_a_few_special_kernels_do_not_serve_a_gpu():
    code = GpuCode({frozenset(["sm_75"]): 416, frozenset(["sm_75", "sm_100a"]): 59})
    assert code.counts == {"sm_75": 475, "sm_100a": 59}
    assert code.main_targets == ["sm_75"]
    assert code.fit("sm_100") is Fit.NONE


def test_many_special_kernels_do_not_hide_the_general_ones():
    code = GpuCode({frozenset(["sm_75", "sm_90"]): 10, frozenset(["sm_90a"]): 30})
    assert code.fit("sm_75") is Fit.NATIVE
