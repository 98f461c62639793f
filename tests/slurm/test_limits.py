import pytest

from gpuprov.slurm.limits import is_queue_full, never_starts


@pytest.mark.parametrize(
    "reason",
    [
        *("QOSMaxWallDurationPerJobLimit", "AssocMaxWallDurationPerJobLimit", "QOSMaxGRESPerJob"),
        *("AssocMaxMemPerNode", "QOSMinGRES", "QOSMinCpuNotSatisfied"),
    ],
)
def test_a_limit_on_each_job_holds_it_for_good_unless_it_has_another_partition(reason):
    assert never_starts(reason, "gpu")
    assert not never_starts(reason, "gpu,long")


@pytest.mark.parametrize(
    "reason",
    [
        *("Priority", "QOSMaxJobsPerUserLimit", "QOSMaxGRESPerUser", "AssocMaxJobsLimit"),
        *("AssocGrpGRES", "MaxCpuPerAccount", "PartitionTimeLimit"),
    ],
)
def test_other_limits_pass(reason):
    assert not never_starts(reason, "gpu")


def test_a_full_queue_is_told_from_other_refusals():
    policy = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
    for reason in (
        *("QOSMaxSubmitJobPerUserLimit", "AssocMaxSubmitJobLimit", "MaxSubmitJobsPerAccount"),
        *("QOSGrpSubmitJobsLimit", "AssocGrpSubmitJobsLimit"),
    ):
        assert is_queue_full(f"sbatch: error: {reason}\n{policy}")
    assert not is_queue_full(f"sbatch: error: QOSMaxWallDurationPerJobLimit\n{policy}")
