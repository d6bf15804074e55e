trk_folder(dist trk_model $<TARGET_NAME_IF_EXISTS:trk_gpu> trk_hdf5io MPI::MPI_C Threads::Threads ZLIB::ZLIB)
