# Cross-compiles against an unpacked Debian Bookworm. Set PINEON_TRIPLET and PINEON_SYSROOT.
#
# A distribution's cross compiler prefers its own C and C++ libraries even to a sysroot's, and on a host newer than
# Bookworm those would give a wheel that a Pi cannot load. So every search path is spelt out.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PINEON_TRIPLET PINEON_SYSROOT)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${PINEON_TRIPLET})
set(CMAKE_CXX_COMPILER ${PINEON_TRIPLET}-g++)
set(CMAKE_SYSROOT ${PINEON_SYSROOT})

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=include
                OUTPUT_VARIABLE compiler_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
set(headers ${PINEON_SYSROOT}/usr/include)
set(libraries ${PINEON_SYSROOT}/usr/lib/${PINEON_TRIPLET})

set(CMAKE_CXX_FLAGS_INIT -nostdinc)
foreach(folder ${headers}/c++/12 ${headers}/${PINEON_TRIPLET}/c++/12 ${compiler_headers} ${headers}/${PINEON_TRIPLET} ${headers})
  string(APPEND CMAKE_CXX_FLAGS_INIT " -isystem \"${folder}\"")
endforeach()
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-B\"${libraries}\" -L\"${PINEON_SYSROOT}/usr/lib/gcc/${PINEON_TRIPLET}/12\" -L\"${libraries}\" -Wl,-rpath-link,\"${libraries}\"")
endforeach()
