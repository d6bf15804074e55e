trk_folder(import trk_hdf5io trk_model ZLIB::ZLIB PkgConfig::JANSSON OpenMP::OpenMP_C)
trk_embed(trk_import trackml_setup_json trackml.json)
