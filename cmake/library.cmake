# The C++ core as the CMake package `pineon`. It is shared because nothing refers to a kernel or an operator by name:
# they register themselves, and a linker would leave them out of a static library.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(pineon SHARED ${PINEON_OBJECTS})
add_library(pineon::pineon ALIAS pineon)
set_target_properties(pineon PROPERTIES LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} INTERFACE_LINK_LIBRARIES "")
target_compile_features(pineon PUBLIC cxx_std_20)
target_include_directories(pineon INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Calls inside the library stay inside it, whatever inline functions the program also defines.
target_link_options(pineon PRIVATE -Wl,-Bsymbolic-functions)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pineon)
install(TARGETS pineon EXPORT pineon)
install(DIRECTORY include/pineon TYPE INCLUDE)
install(EXPORT pineon NAMESPACE pineon:: FILE pineonConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(pineonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pineonConfigVersion.cmake DESTINATION ${package_folder})
