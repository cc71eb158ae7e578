cmake_minimum_required(VERSION 3.20)
project(sobel LANGUAGES CXX)

find_package(pineon 0.2 REQUIRED)
add_executable(sobel sobel.cpp)
target_link_libraries(sobel PRIVATE pineon::pineon)
