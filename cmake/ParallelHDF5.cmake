# Defines trk::hdf5: parallel HDF5, with the MPI that its headers include.
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 COMPONENTS C)
if(NOT HDF5_FOUND OR NOT HDF5_IS_PARALLEL)
  if(HDF5_FOUND)
    set(finding "the HDF5 in ${HDF5_INCLUDE_DIRS} is serial")
  else()
    set(finding "found no HDF5")
  endif()
  message(FATAL_ERROR
    "trkmpi needs parallel HDF5, but ${finding}. Install it:\n"
    "  Debian, Ubuntu:  apt-get install libhdf5-openmpi-dev\n"
    "  conda-forge:     conda install 'hdf5=*=mpi_openmpi*'\n"
    "or set HDF5_ROOT to a parallel build. Then configure again in an empty build folder.")
endif()

# A shared HDF5 loads curl, OpenSSL and szip by itself, and their development files are often not installed.
if(HDF5_C_LIBRARY_hdf5 MATCHES "\\.so$")
  set_target_properties(HDF5::HDF5 PROPERTIES INTERFACE_LINK_LIBRARIES ${HDF5_C_LIBRARY_hdf5})
endif()

add_library(trk::hdf5 INTERFACE IMPORTED)
target_link_libraries(trk::hdf5 INTERFACE HDF5::HDF5 MPI::MPI_C)
