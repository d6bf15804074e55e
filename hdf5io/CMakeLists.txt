trk_folder(hdf5io trk_model HDF5::HDF5 MPI::MPI_C ZLIB::ZLIB)
