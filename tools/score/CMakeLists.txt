trk_folder(score trk_sim trk_hdf5io trk_model PkgConfig::JANSSON)
