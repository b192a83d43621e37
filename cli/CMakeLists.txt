file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(policyc ${sources})
target_include_directories(policyc PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(policyc PRIVATE POLICYC_VERSION="${PROJECT_VERSION}")
target_compile_options(policyc PRIVATE ${POLICYC_WARNINGS})
target_link_libraries(policyc PRIVATE policyc_runtime dep::cli11)
target_link_options(policyc PRIVATE -static-pie)

install(TARGETS policyc)
