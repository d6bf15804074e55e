trk_folder(dist trk_model trk_gpu trk_hdf5io MPI::MPI_C Threads::Threads ZLIB::ZLIB OpenMP::OpenMP_C)
