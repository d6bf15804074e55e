trk_folder(sim trk_model)
