trk_folder(sim trk_import trk_model)
trk_embed(trk_sim barrel_endcap_json tables/barrel-endcap.json)
trk_embed(trk_sim stereo_json tables/stereo.json)
