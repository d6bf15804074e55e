file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cu)
if(CMAKE_CUDA_COMPILER AND TRKMPI_CUDA)
  list(FILTER sources EXCLUDE REGEX "/no_cuda\\.c$")
else()
  list(FILTER sources EXCLUDE REGEX "/runtime/cuda/|\\.cu$")
endif()
add_library(trk_gpu STATIC ${sources})
target_link_libraries(trk_gpu PUBLIC trk_model Threads::Threads)

# Kernels spell out each fused multiply-add, which without the instruction is a slow library call.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(TRKMPI_CPU_FLAGS "-march=x86-64-v3" CACHE STRING "Instruction set of the CPU back end")
endif()
target_compile_options(trk_gpu PRIVATE "$<$<COMPILE_LANGUAGE:C>:${TRKMPI_CPU_FLAGS};-fno-math-errno;-fno-trapping-math>")

if(CMAKE_CUDA_COMPILER AND TRKMPI_CUDA)
  target_compile_definitions(trk_gpu PUBLIC TRKMPI_WITH_CUDA)
  # No contraction, as on the CPU, so that both give the same bits.
  target_compile_options(trk_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-lineinfo>")
  if(TRKMPI_WERROR)
    target_compile_options(trk_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
  endif()
  target_link_libraries(trk_gpu PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
endif()
