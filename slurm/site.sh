# shellcheck shell=bash disable=SC2034
# Your cluster's settings: the only file here to edit. Or edit a copy, and name it in TRKMPI_SITE.

program=$TRKMPI_SCRIPTS/../build/trkmpi
python=python3 # with Matplotlib, for sweeps

ranks_per_node=4 # one for each GPU
cores_per_rank=8
gpus_per_node=4 # 0 for a cluster without

sbatch_options=(--time=2:00:00) # add --partition and --account here
srun_options=(--mpi=pmix)
warning_seconds=120 # before the time limit; enough to end a round and sync a segment

# Runs at the start of each job.
prepare() {
  : # module load cuda openmpi hdf5; export HDF5_USE_FILE_LOCKING=FALSE
}
