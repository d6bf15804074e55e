add_executable(in_memory in_memory.c)
target_link_libraries(in_memory PRIVATE trk_hdf5io trk_config trk_gpu OpenMP::OpenMP_C)

add_library(library_calls MODULE library_calls.c)
target_link_libraries(library_calls PRIVATE trkmpi::trkmpi OpenMP::OpenMP_C)
