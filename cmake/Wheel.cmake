# What goes into the Python package. A wheel cannot hold symbolic links, so the library is one file without a version.
set_property(TARGET libtrkmpi PROPERTY VERSION)
set_property(TARGET libtrkmpi PROPERTY SOVERSION)
install(TARGETS libtrkmpi LIBRARY DESTINATION trkmpi)
