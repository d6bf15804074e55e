# trk_embed(TARGET SYMBOL FILE) compiles a text file into the target as `const char SYMBOL[]`, ending in a NUL.
# Code that reads it declares `extern const char SYMBOL[];`. Editing the file makes the next build embed it again.
function(trk_embed target symbol file)
  get_filename_component(file ${file} ABSOLUTE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${hex}")
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  file(CONFIGURE OUTPUT ${source} CONTENT "const char @symbol@[] = {@characters@ 0};\n" @ONLY)
  target_sources(${target} PRIVATE ${source})
endfunction()
