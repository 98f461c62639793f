channels: [conda-forge]
dependencies: [python=3.11, {pip: [iniconfig]}]
variables: {OMP_NUM_THREADS: "4"}
