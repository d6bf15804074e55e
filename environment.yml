# Everything that building, testing and plotting need, without root. The CUDA Toolkit is used if nvcc is on PATH.
name: trkmpi
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc=13
  - gxx=13
  - c-compiler
  - cmake>=3.22
  - ninja
  - pkg-config
  - openmpi>=5
  - hdf5=1.14.*=mpi_openmpi*
  - jansson
  - zlib
  - libdeflate
  - cmocka
  - python>=3.10
  - h5py
  - numpy
  - scipy
  - pandas
  - matplotlib-base
  - awkward
  - uproot
  - pyarrow
  - pytest
  - pip
