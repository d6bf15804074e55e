cmake_minimum_required(VERSION 3.22)
project(one_track LANGUAGES C)

find_package(trkmpi 0.1 REQUIRED)
add_executable(one_track one_track.c)
target_link_libraries(one_track PRIVATE trkmpi::trkmpi m)
