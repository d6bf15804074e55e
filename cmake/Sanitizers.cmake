option(TRKMPI_SANITIZE "Check the C code with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TRKMPI_FUZZ "Build the libFuzzer targets, with those sanitizers; needs Clang" OFF)

if(TRKMPI_SANITIZE OR TRKMPI_FUZZ)
  # With -O2 -g, the inlined and instrumented kernels take minutes to compile.
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C>:-O1;-g1;-fno-omit-frame-pointer;-fsanitize=address,undefined;-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=address,undefined)
endif()
if(TRKMPI_FUZZ)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>")
endif()
