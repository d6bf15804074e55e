trk_folder(dist trk_model trk_gpu trk_hdf5io MPI::MPI_C Threads::Threads ZLIB::ZLIB OpenMP::OpenMP_C)

# The solver spells out its fused multiply-adds, as kernels do.
file(GLOB solver CONFIGURE_DEPENDS align/*.c)
set_source_files_properties(${solver} PROPERTIES COMPILE_OPTIONS "${TRKMPI_CPU_FLAGS}")
