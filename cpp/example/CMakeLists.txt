cmake_minimum_required(VERSION 3.20)
project(example LANGUAGES CXX)

find_package(pacbayes REQUIRED)
add_executable(example example.cpp)
target_link_libraries(example PRIVATE pacbayes::pacbayes)
