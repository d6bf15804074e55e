# Tests are found by name. FOLDER/test_TOPIC.c becomes the program test_FOLDER_TOPIC and the test FOLDER.TOPIC, and
# exits with 77 to skip; the folder's other C files are linked in. cli/test_TOPIC.py becomes the test cli.TOPIC.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

set(TRKMPI_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Outside data; tests that need it skip without it")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The python3 on PATH is often not the one for which the system's packages install their modules.
if(NOT TRKMPI_PYTHON)
  execute_process(COMMAND python3 -c "import pytest, h5py" RESULT_VARIABLE lacks_modules ERROR_QUIET)
  if(lacks_modules)
    set(TRKMPI_PYTHON /usr/bin/python3)
  endif()
endif()
find_program(TRKMPI_PYTHON python3 DOC "A Python with pytest, h5py, SciPy, pandas and Matplotlib")

add_library(test_base INTERFACE)
target_compile_definitions(test_base INTERFACE
  TRKMPI_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TRKMPI_SHARED_DIR="${TRKMPI_SHARED_DIR}")
target_compile_options(test_base INTERFACE -Wno-unused-parameter) # cmocka passes every test a state
target_link_libraries(test_base INTERFACE trk_sim trk_import trk_config)
if(NOT TRKMPI_FUZZ) # the fuzz targets need only the parsers, and the rest is slow to instrument
  target_link_libraries(test_base INTERFACE trk_score trk_dist trk_gpu)
endif()
target_link_libraries(test_base INTERFACE PkgConfig::CMOCKA)
# cmocka 2 deprecates assertions whose successors cmocka 1 lacks.
target_compile_options(test_base INTERFACE -Wno-deprecated-declarations)

function(trk_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
  # Open MPI leaks from plugins that it has unloaded, which no suppression can name.
  if(TRKMPI_SANITIZE AND NOT name MATCHES "^(config|gpu|kernels|lib|model|score|sim|tpc)\\.")
    set_tests_properties(${name} PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0)
  endif()
endfunction()

# Makes support_FOLDER of the folder's C files that are neither tests nor fuzz targets.
function(trk_test_support folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/(test|fuzz)_[^/]*$")
  if(sources)
    add_library(support_${folder} STATIC ${sources})
    target_link_libraries(support_${folder} PUBLIC test_base)
  else()
    add_library(support_${folder} ALIAS test_base)
  endif()
endfunction()

file(GLOB c_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source ${c_tests})
  string(REGEX MATCH "(.*)/test_(.*)\\.c" _ ${source})
  set(folder ${CMAKE_MATCH_1})
  set(name ${folder}.${CMAKE_MATCH_2})
  set(program test_${folder}_${CMAKE_MATCH_2})
  if(NOT TARGET support_${folder})
    trk_test_support(${folder})
  endif()
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE support_${folder})
  trk_test(${name} ${program})
  if(folder STREQUAL "lib")
    target_link_libraries(${program} PRIVATE trkmpi::trkmpi ${CMAKE_DL_LIBS})
    set_property(TEST ${name} PROPERTY LABELS gpu) # it uses one if there is one
  elseif(folder MATCHES "^(gpu|tpc)$")
    target_link_libraries(${program} PRIVATE support_gpu)
    trk_test(${name}.cuda ${program})
    set_tests_properties(${name}.cuda PROPERTIES LABELS gpu ENVIRONMENT TRKMPI_TEST_DEVICE=cuda)
  endif()
endforeach()
target_link_libraries(support_gpu PUBLIC support_sim)

# Without libFuzzer the fuzz targets are still compiled, so that they cannot fall behind.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/fuzz_*.c)
if(NOT TARGET support_fuzz)
  trk_test_support(fuzz)
endif()
foreach(source ${fuzzers})
  get_filename_component(target ${source} NAME_WE)
  if(TRKMPI_FUZZ)
    add_executable(${target} ${source})
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${target} OBJECT ${source})
  endif()
  target_link_libraries(${target} PRIVATE support_fuzz)
endforeach()

set(cli_environment TRKMPI_BUILD_DIR=${PROJECT_BINARY_DIR} TRKMPI_SHARED_DIR=${TRKMPI_SHARED_DIR}
  TRKMPI_CMAKE=${CMAKE_COMMAND} TRKMPI_MPIRUN=${MPIEXEC_EXECUTABLE} TRKMPI_MPICC=${MPI_C_COMPILER}
  TRKMPI_SANITIZE=$<BOOL:${TRKMPI_SANITIZE}>)
file(GLOB python_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(source ${python_tests})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "cli.\\1" name ${source})
  trk_test(${name} ${TRKMPI_PYTHON} -m pytest ${source})
  set_property(TEST ${name} PROPERTY LABELS cli)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT ${cli_environment})
endforeach()

# The long tests start first, also in a new build folder, where CTest knows no times yet.
set_tests_properties(cli.slurm cli.slow_kill cli.reconstruct cli.real_events PROPERTIES COST 1000)
set_tests_properties(cli.resume cli.sites cli.tpc cli.python cli.pack_clusters cli.pipeline_trackml dist.large_output
  gpu.dense PROPERTIES COST 500)
