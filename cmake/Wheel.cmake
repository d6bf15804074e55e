# What goes into the Python package: the library, and beside it Jansson, the only one it needs that a system may lack.
# A wheel cannot hold symbolic links, so each is one file under the name that it is loaded by.
set_property(TARGET libtrkmpi PROPERTY VERSION)
set_property(TARGET libtrkmpi PROPERTY SOVERSION)
set_target_properties(libtrkmpi PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH OFF)
install(TARGETS libtrkmpi LIBRARY DESTINATION trkmpi)

file(REAL_PATH ${JANSSON_LINK_LIBRARIES} jansson)
if(jansson MATCHES "(libjansson\\.so\\.[0-9]+)")
  install(PROGRAMS ${jansson} DESTINATION trkmpi RENAME ${CMAKE_MATCH_1})
endif()
