trk_folder(dist trk_model MPI::MPI_C Threads::Threads)
