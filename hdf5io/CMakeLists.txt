trk_folder(hdf5io trk_model HDF5::HDF5 MPI::MPI_C Threads::Threads ZLIB::ZLIB ${LIBDEFLATE_LIBRARY})
target_include_directories(trk_hdf5io SYSTEM PRIVATE ${LIBDEFLATE_INCLUDE_DIR})
target_compile_definitions(trk_hdf5io PRIVATE H5Dread_chunk_vers=1) # HDF5 2 adds an argument
