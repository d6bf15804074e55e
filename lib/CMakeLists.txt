file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(libtrkmpi SHARED ${sources})
add_library(trkmpi::trkmpi ALIAS libtrkmpi)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(libtrkmpi PROPERTIES
  OUTPUT_NAME trkmpi EXPORT_NAME trkmpi VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
target_include_directories(libtrkmpi INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(libtrkmpi PRIVATE trk_gpu trk_config)
target_link_options(libtrkmpi PRIVATE LINKER:--version-script=${exports})

add_executable(one_track ${PROJECT_SOURCE_DIR}/examples/library/one_track.c)
target_link_libraries(one_track PRIVATE trkmpi::trkmpi m)
set_target_properties(one_track PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
