add_executable(in_memory in_memory.c)
target_link_libraries(in_memory PRIVATE trk_hdf5io trk_config trk_gpu OpenMP::OpenMP_C)
