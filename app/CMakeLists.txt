file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(trkmpi ${sources})
target_link_libraries(trkmpi PRIVATE trk_score trk_sim trk_import trk_dist trk_hdf5io trk_config PkgConfig::JANSSON)
