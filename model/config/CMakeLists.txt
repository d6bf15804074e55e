trk_folder(config trk_model PkgConfig::JANSSON)

# Each model/presets/NAME.json is compiled in, and listed in preset_list.h as X("NAME", symbol).
file(GLOB presets CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/model/presets/*.json)
foreach(file ${presets})
  get_filename_component(name ${file} NAME_WLE)
  string(MAKE_C_IDENTIFIER trk_preset_${name} symbol)
  trk_embed(trk_config ${symbol} ${file})
  string(APPEND list " X(\"${name}\", ${symbol})")
endforeach()
file(CONFIGURE OUTPUT preset_list.h CONTENT "#define TRK_PRESETS(X)@list@\n" @ONLY)
target_include_directories(trk_config PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
