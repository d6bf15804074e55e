# config/ is a library of its own, so that only what reads JSON links to its parser.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(trk_model STATIC ${sources})
target_link_libraries(trk_model PUBLIC m)
